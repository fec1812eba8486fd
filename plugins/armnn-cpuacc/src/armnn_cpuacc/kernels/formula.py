"""Chains of element-wise operators, evaluated in registers: alone, or as a kernel's epilogue."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import attrs

from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import broadcast, clamp, entry, fma, lanewise, load, where
from armnn_cpuacc.kernels import functions
from armnn_cpuacc.native.program import Address

FLOAT = 4  # Bytes.

# Keyed as `UnaryKind` and `BinaryKind` are. An operator's attributes follow its inputs.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": functions.absolute,
    "neg": operator.neg,
    "floor": lambda x: lanewise("floor", x),
    "ceil": lambda x: lanewise("ceil", x),
    "round": lambda x: lanewise("roundeven", x),
    "sqrt": lambda x: lanewise("sqrt", x),
    "rsqrt": lambda x: 1.0 / lanewise("sqrt", x),
    "reciprocal": lambda x: 1.0 / x,
    "exp": functions.exp,
    "log": functions.log,
    "erf": functions.erf,
    "tanh": functions.tanh,
    "sigmoid": functions.sigmoid,
    "gelu": functions.gelu,
    "gelu_tanh": functions.gelu_tanh,
    "hard_swish": lambda x: x * clamp(fma(x, 1 / 6, 0.5), 0.0, 1.0),
    "hard_sigmoid": lambda x, alpha, beta: clamp(fma(x, alpha, beta), 0.0, 1.0),
    "leaky_relu": lambda x, alpha: where(x < 0.0, x * alpha, x),
    "elu": lambda x, alpha: where(x < 0.0, (functions.exp(x) - 1.0) * alpha, x),
    "clamp": clamp,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "fma": fma,
    "maximum": functions.larger,
    "minimum": functions.smaller,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "prelu": lambda x, slope: where(x < 0.0, x * slope, x),
}


class Step(NamedTuple):
    function: str
    arguments: tuple[int, ...]


@attrs.frozen
class Formula:
    """Steps over numbered values: inputs are 0, 1, ..., and the steps' results -1, -2, ...

    The result is that of the last step or, without steps, input 0.
    """

    steps: tuple[Step, ...] = ()

    def evaluate(self, inputs: Sequence[Value]) -> Value:
        values = dict(enumerate(inputs))
        for number, step in enumerate(self.steps, 1):
            values[-number] = FUNCTIONS[step.function](*(values[i] for i in step.arguments))
        return values[-len(self.steps)]


class Spread(Enum):
    """How an operand varies over the rows and columns of a result."""

    FULL = auto()
    BY_COLUMN = auto()
    BY_ROW = auto()
    SCALAR = auto()


@attrs.frozen
class Operand:
    address: Address
    spread: Spread
    row_stride: int = 0


@attrs.frozen
class EpilogueForm:
    """What a kernel must know of its epilogue to be compiled."""

    formula: Formula
    spreads: tuple[Spread, ...]


@attrs.frozen
class Epilogue:
    """A formula whose input 0 is what a kernel has computed, and whose others are `operands`."""

    formula: Formula = Formula()
    operands: tuple[Operand, ...] = ()

    @property
    def form(self) -> EpilogueForm:
        return EpilogueForm(self.formula, tuple(operand.spread for operand in self.operands))

    def table(self, first_row: int = 0) -> tuple[Word, ...]:
        """Return each operand's address and row stride, for a kernel whose row 0 is `first_row`."""
        pairs = ((o.address + first_row * o.row_stride, o.row_stride) for o in self.operands)
        return tuple(word for pair in pairs for word in pair)


class Finisher:
    """Staged code that applies an epilogue to the vectors of a tile that share their columns."""

    def __init__(
        self, form: EpilogueForm, table: Word, column: Word, lanes: int, count: Word | None
    ) -> None:
        self._form, self._table = form, table
        self._offset, self._lanes, self._count = FLOAT * column, lanes, count
        self._shared = {
            index: self._load(index, 0)
            for index, spread in enumerate(form.spreads)
            if spread in (Spread.BY_COLUMN, Spread.SCALAR)
        }

    def __call__(self, value: Value, row: Word) -> Value:
        operands = (
            self._shared[index] if index in self._shared else self._load(index, row)
            for index in range(len(self._form.spreads))
        )
        return self._form.formula.evaluate([value, *operands])

    def _load(self, index: int, row: Word) -> Value:
        address = entry(self._table, 2 * index) + row * entry(self._table, 2 * index + 1)
        if self._form.spreads[index] in (Spread.BY_ROW, Spread.SCALAR):
            return broadcast(address, self._lanes)
        return load(address + self._offset, self._lanes, count=self._count)
