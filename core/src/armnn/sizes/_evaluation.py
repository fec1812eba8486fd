"""Many sizes as one list of steps, for Python or native code to work through at each new size."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from armnn.sizes._polynomial import (
    Operation,
    Polynomial,
    Symbol,
    floor_divide,
    polynomial,
    variable,
)
from armnn.sizes._size import OpenSize


class StepKind(IntEnum):
    """What one step of an `Evaluation` computes from its registers."""

    MULTIPLY_ADD = 0  # a * b + c
    FLOOR_DIVIDE = 1  # a // b, or 0 if b is 0
    MINIMUM = 2
    MAXIMUM = 3


_KINDS = {"//": StepKind.FLOOR_DIVIDE, "min": StepKind.MINIMUM, "max": StepKind.MAXIMUM}


class Step(NamedTuple):
    """All but `kind` are the numbers of registers."""

    kind: StepKind
    target: int
    a: int
    b: int
    c: int


class Evaluation:
    """Computes each distinct expression once. The first registers hold the symbols' values.

    `registers` is what they hold before the steps. `steps` has, under None, those to take when
    the symbols change, and under a loop index's register, those to take at each of its trips.
    """

    def __init__(self, symbols: Sequence[Symbol], sizes: Iterable[int] = ()) -> None:
        self.registers = [0] * len(symbols)
        self.steps: dict[int | None, list[Step]] = {None: []}
        self._numbers = {variable(symbol): number for number, symbol in enumerate(symbols)}
        self._constants: dict[int, int] = {}
        self._loops: dict[int, int] = {}  # An index's register, by its depth.
        self._results = [self.register_of(size) for size in sizes]

    def __call__(self, values: Sequence[int]) -> list[int]:
        """The constructor's sizes, for these values of the symbols."""
        held = [*values, *self.registers[len(values) :]]
        for kind, target, a, b, c in self.steps[None]:
            if kind is StepKind.MULTIPLY_ADD:
                held[target] = held[a] * held[b] + held[c]
            elif kind is StepKind.FLOOR_DIVIDE:
                held[target] = floor_divide(held[a], held[b])
            else:
                held[target] = (min if kind is StepKind.MINIMUM else max)(held[a], held[b])
        return [held[number] for number in self._results]

    def over(self, values: Sequence[Any]) -> list[Any]:
        """The same for many runs at once: each symbol has an array of values."""
        held = [*values, *self.registers[len(values) :]]
        for kind, target, a, b, c in self.steps[None]:
            if kind is StepKind.MULTIPLY_ADD:
                held[target] = held[a] * held[b] + held[c]
            elif kind is StepKind.FLOOR_DIVIDE:
                with np.errstate(divide="ignore"):  # NumPy too gives 0.
                    held[target] = np.floor_divide(held[a], held[b])
            else:
                extreme = np.minimum if kind is StepKind.MINIMUM else np.maximum
                held[target] = extreme(held[a], held[b])
        return [held[number] for number in self._results]

    def register_of(self, size: int) -> int:
        """The register that holds `size`. Any steps that it needs are added."""
        if isinstance(size, OpenSize):
            return self._register(size.expression)
        if size not in self._constants:
            self._constants[size] = len(self.registers)
            self.registers.append(int(size))
        return self._constants[size]

    def loop_of(self, size: int) -> int | None:
        """The register of the innermost loop index that a registered size depends on."""
        return self._loops.get(size.expression.depth) if isinstance(size, OpenSize) else None

    def _register(self, size: Polynomial) -> int:
        if (number := self._numbers.get(size)) is not None:
            return number
        if not size.atoms:
            return self.register_of(size.constant)
        if isinstance(size.atom, Symbol):
            if size.depth < 0:
                raise ValueError(f"{size} is a size of another plan")
            number = self._loops[size.depth] = self._add_register(size)
            self.steps[number] = []
            return number
        kind, *operands = _split(size)
        a, b, c = map(self._register, operands)
        number = self._add_register(size)
        self.steps[self._loops.get(size.depth)].append(Step(kind, number, a, b, c))
        return number

    def _add_register(self, size: Polynomial) -> int:
        number = self._numbers[size] = len(self.registers)
        self.registers.append(0)
        return number


def _split(size: Polynomial) -> tuple[StepKind, Polynomial, Polynomial, Polynomial]:
    """Horner's rule, on the atom that changes most often, so that the rest is done less often."""
    if isinstance(size.atom, Operation):
        return _KINDS[size.atom.kind], size.atom.left, size.atom.right, size.atom.right
    atom = max(size.atoms, key=lambda each: (each.depth, each.serial))
    factor, rest = {}, {}
    for monomial, coefficient in size.terms.items():
        if atom in monomial:
            at = monomial.index(atom)
            factor[monomial[:at] + monomial[at + 1 :]] = coefficient
        else:
            rest[monomial] = coefficient
    return StepKind.MULTIPLY_ADD, variable(atom), polynomial(factor), polynomial(rest)
