"""Open sizes as JSON: integer formulas over the sizes of a network's inputs.

Values are numbered as they appear: first each unknown size of the inputs, then each formula. A
formula is `["sum", *terms]`, where a term is a coefficient and the numbers of its factors, or else
`[kind, left, right]`, where the kind is "//", "min" or "max".
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import attrs

from armnn._saved.values import decode, item_at, require_known
from armnn.graph import refuse_if
from armnn.sizes import maximum, minimum
from armnn.sizes._polynomial import Atom, Operation, Polynomial, Symbol, floor_divide

_HIGHEST_DEGREE = 32  # Or a few formulas could ask for numbers of any length.


_OPERATIONS: Mapping[str, Callable[[int, int], int]] = {
    "//": floor_divide,
    "min": minimum,
    "max": maximum,
}


class FormulaWriter:
    def __init__(self, symbols: Sequence[Symbol]) -> None:
        self.formulas: list[list[Any]] = []
        self._numbers: dict[Atom | Polynomial, int] = {s: n for n, s in enumerate(symbols)}

    def number(self, size: Atom | Polynomial) -> int:
        """The number of a value. The formulas that it needs are added."""
        if isinstance(size, Polynomial) and size.atom:
            size = size.atom
        if size not in self._numbers:
            self.formulas.append(self._formula(size))
            self._numbers[size] = len(self._numbers)
        return self._numbers[size]

    def _formula(self, size: Atom | Polynomial) -> list[Any]:
        if isinstance(size, Operation):
            return [size.kind, self.number(size.left), self.number(size.right)]
        assert isinstance(size, Polynomial)
        terms = size.terms.items()
        return ["sum", *([factor, *map(self.number, atoms)] for atoms, factor in terms)]


@attrs.frozen
class Formulas:
    entries: Sequence[Sequence[Any]]

    @classmethod
    def checked(cls, entries: Sequence[Sequence[Any]], symbol_count: int) -> "Formulas":
        degrees = [1] * symbol_count
        for kind, *operands in entries:
            require_known(kind, ["sum", *_OPERATIONS], "formula")
            if kind == "sum":
                terms = [decode(term, tuple[int, ...])[1:] for term in operands]
            else:
                terms = [(number,) for number in decode(operands, tuple[int, int])]
            term_degrees = [sum(item_at(degrees, number) for number in term) for term in terms]
            degree = max([1, *term_degrees])
            refuse_if(degree > _HIGHEST_DEGREE, "a size is a product of too many others")
            degrees.append(degree)
        return cls(entries)

    def evaluate(self, symbols: Sequence[int]) -> list[int]:
        """Every value, by its number. The symbols may be the open sizes of a plan."""
        values = list(symbols)
        for kind, *operands in self.entries:
            if kind == "sum":
                total = 0
                for coefficient, *factors in operands:
                    total += coefficient * math.prod(values[number] for number in factors)
                values.append(total)
            else:
                values.append(_OPERATIONS[kind](*(values[number] for number in operands)))
        return values
