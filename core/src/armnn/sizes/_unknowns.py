"""Making a plan's symbols, and doing away with those that its guards determine."""

from collections.abc import Iterable
from typing import NamedTuple, cast

from armnn.sizes import _polynomial as algebra
from armnn.sizes._guards import Guards
from armnn.sizes._polynomial import Atom, Polynomial, Symbol
from armnn.sizes._size import OpenSize, as_size, expression_of

LARGEST_SIZE = 2**48  # Of an open dimension.


class Dimension(NamedTuple):
    """What is known beforehand of a size that is left open."""

    name: str
    typical: int


class Unknowns:
    """Outlives the traces of one plan. Each has `guards` of its own, over fewer symbols."""

    def __init__(self) -> None:
        self.guards = Guards()
        self.why_pinned = ""
        self._symbols: dict[str, dict[int, Symbol]] = {}  # By name, and then by example.
        self._solutions: dict[Symbol, Polynomial] = {}

    def size(self, dimension: Dimension, example: int, low: int, high: int) -> int:
        """Dimensions of one name are one symbol, in a plan for runs in which they are equal."""
        namesakes = self._symbols.setdefault(dimension.name, {})
        if example not in namesakes:
            name = dimension.name + "'" * len(namesakes)
            namesakes[example] = Symbol(name, example, dimension.typical, low, high)
        size = self._solved(namesakes[example])
        for other in namesakes.values():  # Asking records, as a guard, that they differ.
            self.guards.is_zero(expression_of(size - self._solved(other)))
        return size

    def pin(self, sizes: Iterable[OpenSize]) -> None:
        """Fix every symbol that these sizes depend on."""
        for size in sizes:
            for symbol in size.expression.symbols:
                int(as_size(algebra.variable(symbol), self.guards))  # It records the guard.

    def solve(self) -> bool:
        """Replace each symbol that an equality determines. If there was one, trace again."""
        count = len(self._solutions)
        for core, value in list(self.guards.equalities()):
            if all(isinstance(atom, Symbol) for atom in core.atoms):
                self._solve(expression_of(core.evaluate(self._solved) - value))
                if core.atom and not self.why_pinned:
                    self.why_pinned = f"{core} had to be {value} for {self.guards.cause_of(core)}"
        if len(self._solutions) == count:
            return False
        self.guards = Guards()
        return True

    def _solve(self, zero: Polynomial) -> None:
        """Prefer `total = past + new` to `past = total - new`, whose sign could not be proved."""
        for atom in sorted(zero.atoms, key=lambda each: -each.serial):
            factor = zero.terms.get((atom,), 0)
            rest = algebra.add(algebra.variable(atom), zero, -factor)
            has_no_minus = not rest.atoms or min(rest.terms.values()) > 0
            if abs(factor) == 1 and atom not in rest.atoms and has_no_minus:
                self._solutions[cast(Symbol, atom)] = rest
                return

    def _solved(self, symbol: Atom) -> int:
        assert isinstance(symbol, Symbol)
        if symbol in self._solutions:
            return self._solutions[symbol].evaluate(self._solved)
        if symbol not in self.guards.symbols:
            self.guards.symbols.append(symbol)
        return as_size(algebra.variable(symbol), self.guards)
