"""Checking what operators compute, against the reference."""

from collections.abc import Iterator
from contextlib import contextmanager

import attrs
import numpy as np

from armnn import ops
from armnn.errors import ArmnnError, InvalidArgumentError
from armnn.graph import Array
from armnn.testing._bench import Bench
from armnn.testing._draft import OTHER_SIZES, Case, Draft, Setting
from armnn.testing._forms.form import Form, Numbers, richest_first
from armnn.testing._outcome import BlockedError, DeclinedError, FaultError, require

_DRAWS = 4096


def check(bench: Bench, case: Case) -> None:
    for setting in Setting:
        with _saying(setting):
            bench.check(Draft(case, setting))


def check_attributes(bench: Bench, form: Form) -> str:
    """Every variant that the backend takes must be right. Says how many those are."""
    taken, refusals = 0, []
    for variant in (each for numbers in form.numbers for each in form.variants(numbers)):
        if draft := _meaningful(bench, form.case(variant)):
            try:
                with _saying(f"with {variant}"):
                    bench.check(draft, runs=1)
                taken += 1
            except DeclinedError as refusal:
                refusals.append(refusal)
    if not taken:
        raise refusals[0]
    return f"it takes {taken} of {taken + len(refusals)} cases" if refusals else ""


def check_open_sizes(bench: Bench, form: Form) -> None:
    """For each type, the variant with the most changes that the backend takes."""
    cases = [case for numbers in form.numbers if (case := _richest(bench, form, numbers))]
    if not cases:
        raise DeclinedError("it takes none of its cases")
    for case in cases:
        try:
            with _saying(f"with {case.name.removeprefix(form.name + ', ')}"):
                check_sizes_of(bench, case)
        except FaultError:
            if not bench.passes(case):
                raise BlockedError("it fails with fixed sizes too") from None
            raise


def check_sizes_of(bench: Bench, case: Case) -> None:
    """One session runs sizes that grow, shrink and come back."""
    with bench.watched(Draft(case, Setting.ALONE, sizes=None)) as (session, _):
        for sizes in OTHER_SIZES:
            draft = Draft(case, Setting.ALONE, sizes)
            feeds = draft.feeds()
            with _saying(f"on shapes {[list(x.shape) for x in feeds.values()]}"):
                bench.require_right(draft, feeds, session.run(feeds))
        if all(each.backend != bench.name for each in session.placement):
            raise DeclinedError("it takes no open sizes")


def check_noise(bench: Bench) -> None:
    """Generators differ, so only the distribution and the use of the seed can be checked."""

    def drawn_twice(op: ops.Random) -> list[Array]:
        draft = Draft(Case("noise", lambda draft: draft.apply(op)), Setting.ALONE)
        with bench.watched(draft) as (session, _):
            return [session.run({})["y0"] for _ in range(2)]

    uniform = ops.Random((_DRAWS,), "float32")
    first, again = drawn_twice(uniform)
    require(not np.array_equal(first, again), "without a seed, two runs drew the same")
    first, again = drawn_twice(attrs.evolve(uniform, seed=7))
    other, _ = drawn_twice(attrs.evolve(uniform, seed=8))
    require(np.array_equal(first, again), "with a seed, two runs drew differently")
    require(not np.array_equal(first, other), "two seeds gave the same numbers")
    normal, _ = drawn_twice(attrs.evolve(uniform, seed=7, normal=True))
    for kind, noise, expected in (("uniform", first, (0.5, 12**-0.5)), ("normal", normal, (0, 1))):
        found = float(noise.mean()), float(noise.std())
        is_near = np.allclose(found, expected, 0, 6 * expected[1] / _DRAWS**0.5)
        require(is_near, f"{kind} noise has the mean and deviation {found}")


def _meaningful(bench: Bench, case: Case) -> Draft | None:
    """None if the attributes contradict each other, or mean nothing for this type."""
    try:
        draft = Draft(case, Setting.ALONE)
    except InvalidArgumentError:
        return None
    return draft if all(map(bench.reference, draft.nodes)) else None


def _richest(bench: Bench, form: Form, numbers: Numbers) -> Case | None:
    for case in map(form.case, richest_first(list(form.variants(numbers)))):
        if (draft := _meaningful(bench, case)) and bench.takes(draft):
            return case
    return None


@contextmanager
def _saying(circumstance: str) -> Iterator[None]:
    try:
        yield
    except (FaultError, ArmnnError) as fault:
        raise FaultError(f"{circumstance}, {fault}") from fault
