"""Open sizes against plain integers."""

import math
import operator
import random

import numpy as np
import pytest

from armnn import ops
from armnn.sizes import (
    Binding,
    Evaluation,
    at_least,
    ceil_div,
    estimate,
    is_known_to_be,
    loop_index,
    maximum,
    minimum,
    structure,
)
from armnn.sizes._unknowns import Dimension, Unknowns

ARITHMETIC = [operator.add, operator.sub, operator.mul, minimum, maximum, at_least]
DIVISIONS = [operator.floordiv, operator.mod]
COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.gt, operator.ge]


def symbols(*examples, unknowns=None):
    unknowns = unknowns or Unknowns()
    pairs = zip("abc", examples, strict=False)
    return [unknowns.size(Dimension(name, 100), example, 0, 2**48) for name, example in pairs]


def admits(size, *values):
    binding = Binding(size.guards.symbols, values)
    return all(guard.holds(binding._value(guard.size)) for guard in size.guards)


def program(seed, values):
    """The same seeded arithmetic, with its branches, on integers or on open sizes."""
    choose, values = random.Random(seed), list(values)
    for _ in range(8):
        a, b = choose.choice(values), choose.choice([*values, choose.randint(-4, 9)])
        if choose.random() < 0.3:
            values.append(choose.choice(DIVISIONS)(a, choose.choice([2, 3, 4, -2, maximum(b, 1)])))
        elif choose.random() < 0.2:
            values.append(a + 1 if choose.choice(COMPARISONS)(a, b) else b)
        else:
            values.append(choose.choice(ARITHMETIC)(a, b))
    return values


def test_wherever_the_guards_hold_the_formulas_give_what_integers_do():
    served = 0
    for seed in range(300):
        choose = random.Random(seed)
        example = [choose.randint(0, 9) for _ in range(2)]
        a, b = symbols(*example)
        formulas = program(seed, [a, b])
        evaluation = Evaluation(a.guards.symbols, formulas)
        assert admits(a, *example)
        for values in ([choose.randint(0, 12), choose.randint(0, 12)] for _ in range(10)):
            if admits(a, *values):
                served += 1
                expected = program(seed, values)
                assert evaluation(values) == expected
                assert list(Binding(a.guards.symbols, values).evaluate(tuple(formulas))) == expected
    assert served > 1500


def test_equal_formulas_are_known_to_be_equal():
    a, b = symbols(5, 7)
    assert is_known_to_be((a + b) * 12 * a // (a + b), 12 * a)
    assert is_known_to_be(ceil_div(ceil_div(a, 2), 2), -(-a // 4))
    assert 384 * a % 12 == 0
    assert not is_known_to_be(a + 2, b)


@pytest.mark.parametrize("use", [int, range, hash, float, np.asarray, math.sqrt, lambda a: a / 2])
def test_what_needs_the_number_pins_it(use):
    (a,) = symbols(5)
    use(a)
    assert [admits(a, value) for value in (4, 5, 6)] == [False, True, False]


def test_what_needs_no_number_records_no_guard():
    (a,) = symbols(5)
    assert repr(np.int64(2) * a + 1) == "2 * a + 1"
    assert estimate(a * 2) == 200
    assert structure(ops.Reshape((a, 2))) == structure(ops.Reshape((a + 0, 2)))
    assert structure(ops.Reshape((a, 2))) != structure(ops.Reshape((5, 2)))
    assert not list(a.guards)


def test_a_symbol_that_the_others_determine_goes():
    unknowns = Unknowns()
    past, total, new = symbols(3, 5, 2, unknowns=unknowns)
    assert total - past == new
    assert unknowns.solve()
    assert repr(symbols(3, 5, 2, unknowns=unknowns)) == "[a, a + c, c]"
    assert not unknowns.solve()


def test_nothing_may_branch_on_a_loop_index():
    with pytest.raises(TypeError, match="native loop"):
        bool(loop_index() < 3)


def test_a_span_is_what_python_takes():
    ends = [None, *range(-7, 8)]
    for size in (0, 1, 5):
        for part in (slice(a, b, step) for a in ends for b in ends for step in (1, 2, -1, -3)):
            taken = range(size)[part]
            assert ops.Span.of(part, size) == (taken.start, len(taken), taken.step)
