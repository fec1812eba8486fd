"""What planning has assumed of its symbols. A plan serves every run that bears this out."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import attrs

from armnn.sizes._polynomial import Atom, Polynomial, Symbol, variable

# Saved networks hold these names.
RELATIONS: Mapping[str, Callable[[int, int], bool]] = {
    "at least": operator.ge,
    "at most": operator.le,
    "other than": operator.ne,
}
INT64_MAX = 2**63 - 1


class Bounds(NamedTuple):
    """Both ends are included."""

    low: int
    high: int

    def times(self, other: Bounds) -> Bounds:
        corners = [a * b for a, b in itertools.product(self, other)]
        return Bounds(min(corners), max(corners))

    def within(self, other: Bounds) -> Bounds:
        return Bounds(max(self.low, other.low), min(self.high, other.high))


@attrs.frozen
class Guard:
    """`size` stands in one of the `RELATIONS` to `bound`. `cause` is what assumed so."""

    size: Polynomial
    relation: str
    bound: int
    cause: str

    def holds(self, value: int) -> bool:
        return RELATIONS[self.relation](value, self.bound)

    @property
    def int64_bound(self) -> int:
        """The bound for a file or for C, where the numbers on both sides of it fit an int64 too.

        An endless slice can give one that is further out, where no size lies.
        """
        return min(max(self.bound, 1 - INT64_MAX), INT64_MAX - 1)

    @property
    def excluded(self) -> Bounds:
        """The int64 values for which it does not hold."""
        bound = self.int64_bound
        if self.relation == "at least":
            return Bounds(-INT64_MAX, bound - 1)
        if self.relation == "at most":
            return Bounds(bound + 1, INT64_MAX)
        return Bounds(bound, bound)

    def __str__(self) -> str:
        return f"{self.relation} {self.bound}" + (f" (for {self.cause})" if self.cause else "")


class Guards:
    """Answers questions about sizes by the example, and records what it cannot prove."""

    def __init__(self) -> None:
        self.symbols: list[Symbol] = []
        self.cause: object = ""  # What is being planned now.
        self.version = 0  # Goes up when the guards change.
        self._guards: dict[object, Guard] = {}
        self._facts: dict[Polynomial, Bounds] = {}
        self._bounds: dict[Polynomial, Bounds] = {}
        self._learns = True

    def __iter__(self) -> Iterator[Guard]:
        return iter(list(self._guards.values()))

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"cause": "", "_bounds": {}}

    def stop_learning(self) -> None:
        """Prove nothing from later guards, so that configuring twice gives the same kernels."""
        self._learns = False

    def is_negative(self, size: Polynomial) -> bool:
        low, high = self.bounds(size)
        if low >= 0 or high < 0:
            return high < 0
        scale, core = size.scale_and_core
        # The core's values on one side of a threshold make the size negative.
        threshold = size.constant // -scale + 1 if scale < 0 else -(size.constant // scale)
        if core.example >= threshold:
            self._record(core, "at least", threshold)
        else:
            self._record(core, "at most", threshold - 1)
        return size.example < 0

    def is_zero(self, size: Polynomial) -> bool:
        low, high = self.bounds(size)
        if low == high or not low <= 0 <= high:
            return low == 0
        scale, core = size.scale_and_core
        root, remainder = divmod(-size.constant, scale)
        if remainder:
            return False
        low, high = self.bounds(core)
        if core.example == root:
            self._record(core, "at least", root)
            self._record(core, "at most", root)
        elif root == low:
            self._record(core, "at least", root + 1)
        elif root == high:
            self._record(core, "at most", root - 1)
        else:
            self._record(core, "other than", root)
        return core.example == root

    def equalities(self) -> Iterator[tuple[Polynomial, int]]:
        """The expressions that can have only one value."""
        for core in [*map(variable, self.symbols), *self._facts]:
            low, high = self.bounds(core)
            if low == high:
                yield core, low

    def cause_of(self, core: Polynomial) -> str:
        return next((each.cause for each in reversed(list(self)) if each.size is core), "its size")

    def bounds(self, size: Polynomial) -> Bounds:
        if not size.atoms:
            return Bounds(size.constant, size.constant)
        if (bounds := self._bounds.get(size)) is None:
            bounds = self._bounds[size] = self._work_out_bounds(size)
        return bounds

    def _work_out_bounds(self, size: Polynomial) -> Bounds:
        scale, core = size.scale_and_core
        if core is not size:
            low, high = self.bounds(core).times(Bounds(scale, scale))
            return Bounds(low + size.constant, high + size.constant)
        if core.atom:
            bounds = self._bounds_of_atom(core.atom)
        else:
            bounds = Bounds(0, 0)
            for monomial, factor in core.terms.items():
                term = Bounds(factor, factor)
                for atom in monomial:
                    term = term.times(self.bounds(variable(atom)))
                bounds = Bounds(bounds.low + term.low, bounds.high + term.high)
        return bounds.within(self._facts.get(core, bounds))

    def _bounds_of_atom(self, atom: Atom) -> Bounds:
        if isinstance(atom, Symbol):
            return Bounds(atom.low, atom.high)
        left, right = map(self.bounds, atom.operands)
        if atom.kind != "//":
            return Bounds(*map(min if atom.kind == "min" else max, left, right))
        if right.low > 0:
            corners = [a // b for a, b in itertools.product(left, right)]
            return Bounds(min(corners), max(corners))
        most = max(map(abs, left))
        return Bounds(0 if min(left.low, right.low) >= 0 else -most, most)

    def _record(self, core: Polynomial, relation: str, bound: int) -> None:
        if core.depth >= 0:
            raise TypeError(f"{core} differs within a native loop, so nothing may branch on it")
        key = (core, relation, bound) if relation == "other than" else (core, relation)
        guard, earlier = Guard(core, relation, bound, str(self.cause)), self._guards.get(key)
        if earlier is None or not guard.holds(earlier.bound):
            self._guards[key] = guard
            self.version += 1
        if self._learns and relation != "other than":
            known = self.bounds(core)
            low, high = known
            learnt = Bounds(bound, high) if relation == "at least" else Bounds(low, bound)
            self._facts[core] = known.within(learnt)
            self._bounds.clear()
            # Counts that multiply to something are each at least 1.
            if relation == "at least" and bound > 0 and len(core.terms) == 1 and not core.atom:
                for factor in map(variable, core.atoms):
                    if self.bounds(factor).low == 0:
                        self._record(factor, "at least", 1)
