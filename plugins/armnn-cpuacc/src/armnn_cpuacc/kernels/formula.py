"""Chains of element-wise operators, evaluated in registers: alone, or as a kernel's epilogue."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.target import target
from armnn_cpuacc.jit.value import Value, Word
from armnn_cpuacc.jit.vector import (
    broadcast,
    clamp,
    entry,
    fma,
    join,
    lanewise,
    load,
    maximum,
    minimum,
    shuffle,
    where,
)
from armnn_cpuacc.kernels import functions, trigonometry
from armnn_cpuacc.native.program import Address

FLOAT = 4  # Bytes.

CAST_TYPES = (
    *("bool", "float32", "float64"),
    *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)),
)

# Keyed as the operators' kinds are. An operator's attributes follow its inputs.
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "abs": functions.absolute,
    "neg": operator.neg,
    "floor": lambda x: lanewise("floor", x),
    "ceil": lambda x: lanewise("ceil", x),
    "round": lambda x: lanewise("roundeven", x),
    "round_away": lambda x: lanewise("round", x),
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, x)),
    "square": lambda x: x * x,
    "cube": lambda x: x * x * x,
    "sqrt": lambda x: lanewise("sqrt", x),
    "rsqrt": lambda x: 1.0 / lanewise("sqrt", x),
    "reciprocal": lambda x: 1.0 / x,
    "exp": functions.exp,
    "log": functions.log,
    "expm1": functions.expm1,
    "log1p": functions.log1p,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "asin": trigonometry.asin,
    "acos": trigonometry.acos,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
    "sinh": trigonometry.sinh,
    "cosh": trigonometry.cosh,
    "asinh": trigonometry.asinh,
    "acosh": trigonometry.acosh,
    "atanh": trigonometry.atanh,
    "pow": functions.power,
    "softplus": functions.softplus,
    "erf": functions.erf,
    "tanh": functions.tanh,
    "sigmoid": functions.sigmoid,
    "gelu": functions.gelu,
    "gelu_tanh": functions.gelu_tanh,
    "hard_swish": lambda x: x * clamp(fma(x, 1 / 6, 0.5), 0.0, 1.0),
    "hard_sigmoid": lambda x, alpha, beta: clamp(fma(x, alpha, beta), 0.0, 1.0),
    "leaky_relu": lambda x, alpha: where(x < 0.0, x * alpha, x),
    "elu": lambda x, alpha: where(x < 0.0, (functions.exp(x) - 1.0) * alpha, x),
    "relu": lambda x: maximum(x, 0),
    "clamp": clamp,
    "saturate": lambda x, low, high: minimum(where(x > low, x, low), high),  # NaN gives `low`.
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": functions.divide,
    "floor_div": functions.floor_divide,
    "floor_mod": functions.floor_mod,
    "truncated_mod": functions.truncated_mod,
    "fma": fma,
    "maximum": functions.larger,
    "minimum": functions.smaller,
    "squared_difference": lambda a, b: (a - b) * (a - b),
    "prelu": lambda x, slope: where(x < 0.0, x * slope, x),
    "equal": Value.equals,
    "not_equal": Value.differs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "not": operator.invert,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "select": where,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "nudge": lambda x, positive, negative: x + where(x < 0, negative, positive),
    **{
        name: functools.partial(functions.cast, dtype=np.dtype(name))
        for name in (*CAST_TYPES, "float16")
    },
}

# These take vectors of any width, and halves too. The others work on one register of float32.
_SIMPLE = {
    *("abs", "neg", "add", "sub", "mul", "fma", "maximum", "minimum", "relu", "clamp"),
    *("prelu", "leaky_relu", "hard_swish", "hard_sigmoid", "float16", *CAST_TYPES),
}


def _apply(name: str, arguments: Sequence[Value]) -> Value:
    first, lanes = arguments[0], target().lanes
    is_native = first.dtype == np.float64 or (first.dtype == np.float32 and first.lanes <= lanes)
    if name in _SIMPLE or first.dtype.kind != "f" or is_native:
        return FUNCTIONS[name](*arguments)
    spans = (range(at, min(at + lanes, first.lanes)) for at in range(0, first.lanes, lanes))
    parts = ([shuffle(each, each, span).astype(np.float32) for each in arguments] for span in spans)
    result = join([FUNCTIONS[name](*part) for part in parts])
    return result.astype(first.dtype) if result.dtype.kind == "f" else result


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
            values[-number] = _apply(step.function, [values[i] for i in step.arguments])
        return values[-len(self.steps)]


class Spread(Enum):
    """How an operand varies over the rows and columns of a result."""

    FULL = auto()
    FIRST_COLUMNS = auto()  # As FULL, but it has fewer columns, and the rest count as zero.
    BY_COLUMN = auto()
    BY_ROW = auto()
    SCALAR = auto()


@attrs.frozen
class Operand:
    address: Address
    spread: Spread
    row_stride: int = 0
    columns: int = 0


@attrs.frozen
class EpilogueForm:
    """What a kernel must know of its epilogue to be compiled."""

    formula: Formula
    spreads: tuple[Spread, ...]
    dtype: str  # Of the operands, the result and the kernel's own arithmetic.

    @property
    def itemsize(self) -> int:
        return np.dtype(self.dtype).itemsize


@attrs.frozen
class Epilogue:
    """A formula whose input 0 is what a kernel has computed, and whose others are `operands`."""

    formula: Formula = Formula()
    operands: tuple[Operand, ...] = ()
    dtype: str = "float32"

    @property
    def form(self) -> EpilogueForm:
        spreads = tuple(operand.spread for operand in self.operands)
        return EpilogueForm(self.formula, spreads, self.dtype)

    def table(self, first_row: int = 0) -> tuple[Word, ...]:
        """Return each operand's three words, for a kernel whose row 0 is `first_row`."""
        return tuple(
            word
            for o in self.operands
            for word in (o.address + first_row * o.row_stride, o.row_stride, o.columns)
        )


def operand_row(table: Word, index: int, row: Word) -> Word:
    """Staged code for the address of a row of an epilogue's operand."""
    return entry(table, 3 * index) + row * entry(table, 3 * index + 1)


class Finisher:
    """Staged code that applies an epilogue to the vectors of a tile that share their columns."""

    def __init__(self, form: EpilogueForm, table: Word, column: Word, lanes: int) -> None:
        self._form, self._table, self._column, self._lanes = form, table, column, lanes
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
        address, spread = operand_row(self._table, index, row), self._form.spreads[index]
        if spread in (Spread.BY_ROW, Spread.SCALAR):
            return broadcast(address, self._lanes, self._form.dtype)
        is_short = spread is Spread.FIRST_COLUMNS
        count = entry(self._table, 3 * index + 2) - self._column if is_short else None
        address += self._form.itemsize * self._column
        return load(address, self._lanes, self._form.dtype, count)
