"""Integer expressions in one canonical form, so that equal ones are the same object.

An expression is a polynomial whose variables are atoms: symbols, and the floor divisions, minima
and maxima that do not simplify.
"""

from __future__ import annotations

import functools
import itertools
import math
import time
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

# Atoms are ordered by serial. Those of a stored plan keep theirs, which come before all of these.
_serials = itertools.count(time.time_ns())
_cached = functools.lru_cache(4096)  # A model's layers repeat the same arithmetic.


def floor_divide(dividend: int, divisor: int) -> int:
    """Division by 0 gives 0. Either a guard refuses such sizes, or the result goes unused."""
    return dividend // divisor if divisor else 0


OPERATIONS: Mapping[str, Callable[[int, int], int]] = {"//": floor_divide, "min": min, "max": max}


class Symbol:
    """An unknown between `low` and `high`.

    `example` is its value in the run that the plan is made for, and `typical` the value that
    tuning assumes. The index of a native loop has no one value in a run.
    """

    def __init__(
        self, name: str, example: int, typical: int, low: int, high: int, *, is_index: bool = False
    ) -> None:
        self.name, self.example, self.typical = name, example, typical
        self.low, self.high = low, high
        self.serial = next(_serials)
        self.symbols = frozenset([self])
        # -1 outside loops. Inner loops are made later, so theirs are higher.
        self.depth = self.serial if is_index else -1

    def __repr__(self) -> str:
        return self.name if self.name.isidentifier() else f"({self.name})"


class Operation:
    """One of `OPERATIONS` on two expressions."""

    def __init__(self, kind: str, left: Polynomial, right: Polynomial, serial: int) -> None:
        self.kind, self.left, self.right = kind, left, right
        self.example = OPERATIONS[kind](left.example, right.example)
        self.typical = OPERATIONS[kind](left.typical, right.typical)
        self.serial = serial
        self.symbols = left.symbols | right.symbols
        self.depth = max(left.depth, right.depth)

    def __reduce__(self) -> tuple[Any, ...]:
        return _operation, (self.kind, self.left, self.right, self.serial)

    def __repr__(self) -> str:
        if self.kind != "//":
            return f"{self.kind}({self.left}, {self.right})"
        left, right = (f"({text})" if " " in text else text for text in map(repr, self.operands))
        return f"({left} // {right})"

    @property
    def operands(self) -> tuple[Polynomial, Polynomial]:
        return self.left, self.right

    @property
    def divides_by_number(self) -> bool:
        return self.kind == "//" and not self.right.atoms and self.right.constant > 0


Atom: TypeAlias = Symbol | Operation
Monomial: TypeAlias = tuple[Atom, ...]  # In order of serial. The constant term's is empty.


class Polynomial:
    """Made by `polynomial`. `terms` has the coefficient of each monomial, and no zeros."""

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self.atoms = {atom for monomial in terms for atom in monomial}
        self.example: int = self.evaluate(lambda atom: atom.example)
        self.typical: int = self.evaluate(lambda atom: atom.typical)
        self.symbols: frozenset[Symbol] = frozenset().union(*(a.symbols for a in self.atoms))
        self.depth: int = max((atom.depth for atom in self.atoms), default=-1)

    def __reduce__(self) -> tuple[Any, ...]:
        return polynomial, (self.terms,)

    def evaluate(self, value_of: Callable[[Atom], int]) -> int:
        terms = self.terms.items()
        return sum(factor * math.prod(map(value_of, monomial)) for monomial, factor in terms)

    @property
    def constant(self) -> int:
        return self.terms.get((), 0)

    @functools.cached_property
    def atom(self) -> Atom | None:
        """The atom, if the expression is nothing else."""
        match list(self.terms.items()):
            case [((atom,), 1)]:
                return atom
        return None

    @functools.cached_property
    def scale_and_core(self) -> tuple[int, Polynomial]:
        """The expression is `scale * core + constant`, with the simplest core that allows this.

        Guards are recorded on cores, so that those on `2 * n + 1` and on `n` merge.
        """
        varying = {monomial: factor for monomial, factor in self.terms.items() if monomial}
        scale = math.gcd(*varying.values())
        if varying[max(varying, key=_order)] < 0:
            scale = -scale
        return scale, polynomial({monomial: f // scale for monomial, f in varying.items()})

    def __repr__(self) -> str:
        if isinstance(self.atom, Symbol):
            return self.atom.name
        text = ""
        for monomial in sorted(self.terms, key=lambda m: (not m, self.terms[m] < 0, _order(m))):
            factor = self.terms[monomial]
            shown = [abs(factor)] if abs(factor) != 1 or not monomial else []
            text += " - " if factor < 0 else " + "
            text += " * ".join(map(repr, [*shown, *monomial]))
        return text.removeprefix(" + ").strip() or "0"


_polynomials: weakref.WeakValueDictionary[object, Polynomial] = weakref.WeakValueDictionary()
_operations: weakref.WeakValueDictionary[object, Operation] = weakref.WeakValueDictionary()


def polynomial(terms: Mapping[Monomial, int]) -> Polynomial:
    terms = {monomial: factor for monomial, factor in terms.items() if factor}
    key = frozenset(terms.items())
    return _polynomials.get(key) or _polynomials.setdefault(key, Polynomial(terms))


@_cached
def constant(value: int) -> Polynomial:
    return polynomial({(): value})


def variable(atom: Atom) -> Polynomial:
    return polynomial({(atom,): 1})


@_cached
def operation(kind: str, left: Polynomial, right: Polynomial) -> Polynomial:
    return variable(_operation(kind, left, right, next(_serials)))


def _operation(kind: str, left: Polynomial, right: Polynomial, serial: int) -> Operation:
    key = kind, left, right
    return _operations.get(key) or _operations.setdefault(key, Operation(*key, serial))


@_cached
def add(left: Polynomial, right: Polynomial, factor: int = 1) -> Polynomial:
    """`left + factor * right`"""
    terms = dict(left.terms)
    for monomial, coefficient in right.terms.items():
        terms[monomial] = terms.get(monomial, 0) + factor * coefficient
    return polynomial(terms)


@_cached
def multiply(left: Polynomial, right: Polynomial) -> Polynomial:
    terms: defaultdict[Monomial, int] = defaultdict(int)
    for (first, a), (second, b) in itertools.product(left.terms.items(), right.terms.items()):
        terms[tuple(sorted(first + second, key=lambda atom: atom.serial))] += a * b
    return polynomial(terms)


@_cached
def divide(dividend: Polynomial, divisor: Polynomial) -> Polynomial:
    """Floor division, by a divisor that is not 0."""
    if not divisor.atoms and divisor.constant > 0:
        return _divide_by_number(dividend, divisor.constant)
    return _exact_quotient(dividend, divisor) or operation("//", dividend, divisor)


def forget_arithmetic() -> None:
    """Call it when a plan is done. No other has its symbols, so the results only take memory."""
    for function in (operation, add, multiply, divide):
        function.cache_clear()


def _divide_by_number(dividend: Polynomial, divisor: int) -> Polynomial:
    terms = dividend.terms.items()
    whole = polynomial({m: f // divisor for m, f in terms if not m or f % divisor == 0})
    rest = add(dividend, whole, -divisor)
    if not rest.atoms:
        return whole
    scale, core = rest.scale_and_core
    if scale < 0:  # -p // k is -((p + k - 1) // k).
        opposite = add(constant(divisor - 1), rest, -1)
        return add(whole, _divide_by_number(opposite, divisor), -1)
    common = math.gcd(scale, divisor)
    scale, offset, divisor = scale // common, rest.constant // common, divisor // common
    inner = core.atom
    if scale == 1 and isinstance(inner, Operation) and inner.divides_by_number:
        first = inner.right.constant  # (p // j + c) // k is (p + c * j) // (j * k).
        merged = add(inner.left, constant(offset * first))
        return add(whole, _divide_by_number(merged, first * divisor))
    return add(whole, operation("//", add(constant(offset), core, scale), constant(divisor)))


def _exact_quotient(dividend: Polynomial, divisor: Polynomial) -> Polynomial | None:
    """Long division, if it leaves no remainder."""
    lead = max(divisor.terms, key=_order)
    quotient = constant(0)
    while dividend.terms:
        top = max(dividend.terms, key=_order)
        factor, remainder = divmod(dividend.terms[top], divisor.terms[lead])
        if remainder or Counter(lead) - Counter(top):
            return None
        term = polynomial({tuple((Counter(top) - Counter(lead)).elements()): factor})
        quotient = add(quotient, term)
        dividend = add(dividend, multiply(term, divisor), -1)
    return quotient


def _order(monomial: Monomial) -> tuple[int, list[int]]:
    return len(monomial), [atom.serial for atom in reversed(monomial)]
