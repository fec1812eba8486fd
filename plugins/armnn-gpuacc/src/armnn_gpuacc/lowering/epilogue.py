"""Element-wise work that a kernel does on its results before it stores them.

A kernel defines `WIDTH`, ends its parameters with `EPILOGUE_PARAMETERS`, and stores
`EPILOGUE(result, index, channel)`: `result` is a `Vector` of `WIDTH` floats bound for the output's
element `index`, which is at `channel` on the last axis.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, cycle, dropwhile, pairwise, takewhile
from typing import cast

import attrs
import numpy as np

from armnn.graph import Tensor
from armnn.sizes import is_known_shape, is_known_to_be
from armnn_gpuacc.formulas import JOINED, LOOK_UP, MOMENT, Expression, Formula
from armnn_gpuacc.launch import Argument, Divisor, FaultReport, storage_type
from armnn_gpuacc.lowering.source import c_type


def access(operand: Tensor, output: Tensor) -> str | None:
    """Where an epilogue reads `operand`, which broadcasts to `output`; None if it cannot."""
    if is_known_to_be(operand.size, 1):
        return "0"
    inner = tuple(dropwhile(_is_one, operand.shape))
    if is_known_shape(inner, output.shape[-1:]):
        return "channel"
    if is_known_to_be(operand.size, output.size):
        return "index"
    if is_known_shape(inner, output.shape[-len(inner) :]):
        return "period"
    own = slice(-len(inner), -_spread_axes(operand))
    return "spread" if own.stop and is_known_shape(inner[own], output.shape[own]) else None


def _spread_axes(operand: Tensor) -> int:
    """How many of the last axes it is broadcast along, such as a mask's features."""
    return len(list(takewhile(_is_one, reversed(operand.shape))))


def _is_one(size: int) -> bool:
    return is_known_to_be(size, 1)


@attrs.frozen
class Epilogue:
    source: str
    arguments: tuple[Argument, ...]
    sizes: Mapping[str, int | float] = attrs.field(factory=dict)
    """More that it reads from the kernel's own."""
    defines: Mapping[str, object] = attrs.field(factory=dict)
    runs: tuple[int, ...] = ()
    """`WIDTH` must divide each. Without a concatenation, it is enough to divide the last axis."""

    @classmethod
    def of(cls, expression: Expression, output: Tensor, name: str = "epilogue") -> Epilogue:
        """Numbers become arguments, so that layers which differ only in those share a program.

        A kernel's second epilogue needs a `name` of its own, which its macros then bear.
        """
        writer, macro = _Writer(output, name), name.upper()
        value = writer.spell(expression)
        passed = "".join(writer.passed)
        lines = [
            "#define Vector FLOATS(WIDTH)",
            f"#define {macro}_PARAMETERS {''.join(writer.parameters)}",
            f"#define {macro}(x, index, channel) {name}(x, index, channel{passed})",
            f"INLINE Vector {name}(Vector result, int index, int channel {macro}_PARAMETERS) {{",
            *writer.statements,
            f"    return {value};",
            "}",
        ]
        if writer.residuals:
            fetches = (f"PREFETCH({x} + (index));" for x in writer.residuals)
            lines.append(f"#define {macro}_PREFETCH(index) {' '.join(fetches)}")
        return cls("\n".join(lines), tuple(writer.arguments), runs=tuple(writer.runs))


class _Writer:
    def __init__(self, output: Tensor, prefix: str) -> None:
        self.parameters: list[str] = []
        self.passed: list[str] = []
        self.arguments: list[Argument] = []
        self.statements: list[str] = []
        self.residuals: list[str] = []  # The operands that are as large as the output.
        self.runs: list[int] = []
        self._output, self._prefix = output, prefix
        self._variables: dict[Expression, str] = {}
        self._pairs: dict[Tensor, str] = {}  # How to load a row of each table of moments.

    def spell(self, expression: Expression) -> str:
        if not isinstance(expression, Formula | Tensor):
            return self._number(expression)
        if expression not in self._variables:
            if isinstance(expression, Tensor):
                value = self._load(expression)
            elif expression.text == LOOK_UP:
                value = self._look_up(*cast("tuple[Tensor, Tensor, float]", expression.operands))
            elif expression.text == MOMENT:
                value = self._moment(*cast("tuple[Tensor, float]", expression.operands))
            elif expression.text == JOINED:
                value = self._join(cast("tuple[Tensor, ...]", expression.operands))
            else:
                value = expression.text.format(*map(self.spell, expression.operands))
            name = self._variables[expression] = f"v{len(self._variables)}"
            self.statements.append(f"    const Vector {name} = {value};")
        return self._variables[expression]

    def _value(self, declared: str, argument: Argument) -> str:
        """Add a parameter of this type, and give its name."""
        name = f"{self._prefix}{len(self.arguments)}"
        self.parameters.append(f", const {declared} {name}")
        self.passed.append(f", {name}")
        self.arguments.append(argument)
        return name

    def _pointer(self, stored: str, tensor: Tensor, direction: str = "INPUT") -> str:
        """Add a tensor's parameters, and give the address of its first element."""
        name = f"{self._prefix}{len(self.arguments)}"
        self.parameters.append(f", {direction}({stored}, {name})")
        self.passed.append(f", {name}, {name}_offset")
        self.arguments.append(tensor)
        return f"({name} + {name}_offset)"

    def _divisor(self, size: int) -> str:
        return self._value("Divisor", Divisor(size))

    def _number(self, value: float) -> str:
        with np.errstate(over="ignore"):
            return f"((Vector){self._value('float', float(np.float32(value)))})"

    def _load(self, tensor: Tensor) -> str:
        storage, at = storage_type(tensor), access(tensor, self._output)
        pointer = self._pointer(storage, tensor)
        width = 1 if at in ("0", "spread") else "WIDTH"
        if at == "index":
            self.residuals.append(pointer)
        elif at == "channel":
            self.runs.append(tensor.size)
        elif at == "period":
            self.runs.append(tensor.size)
            at = f"modulo(index, {self._divisor(tensor.size)})"
        elif at == "spread":
            self.runs.append(run := math.prod(self._output.shape[-_spread_axes(tensor) :]))
            at = f"modulo(divide(index, {self._divisor(run)}), {self._divisor(tensor.size)})"
        return f"LOAD({width}, {storage}, {pointer}, {at})"

    def _join(self, parts: Sequence[Tensor]) -> str:
        """As kernels/concat.cl does. Empty parts make the count a power of two here too."""
        storage, name = storage_type(parts[0]), f"part{len(self._variables)}"
        widths = [part.shape[-1] for part in parts]
        self.runs += widths
        widths += [0] * ((1 << (len(parts) - 1).bit_length()) - len(parts))
        row = f"divide(index, {self._divisor(self._output.shape[-1])})"
        edges = [self._value("int", edge) for edge in accumulate(widths, initial=0)]
        self.statements.append(f"    const global {storage} *{name} = 0;")
        for part, (start, stop) in zip(cycle(parts), pairwise(edges)):
            place = f"{row} * ({stop} - {start}) + channel - {start}"
            choice = f"{name} = {self._pointer(storage, part)} + ({place})"
            self.statements.append(f"    if ({start} <= channel) {choice};")
        return f"LOAD(WIDTH, {storage}, {name}, 0)"

    def _moment(self, moments: Tensor, column: float) -> str:
        if moments not in self._pairs:
            pointer = self._pointer("float", moments)
            row = f"divide(index, {self._divisor(self._output.shape[-1])})"
            self._pairs[moments] = f"((const global float2 *){pointer})[{row}]"
        return f"{self._pairs[moments]}.s{int(column)}"

    def _look_up(self, table: Tensor, indices: Tensor, wraps: float) -> str:
        storage, (count, length) = storage_type(table), table.shape
        rows, chosen = self._pointer(storage, table), self._pointer(c_type(indices.dtype), indices)
        report = FaultReport("index {} is out of range for size {}", (count,))
        fault, limit = self._pointer("long", report, "OUTPUT"), self._value("int", count)
        width = self._divisor(length)
        self.runs.append(length)
        row = f"checked_index({chosen}[divide(index, {width})], {limit}, {int(wraps)}, {fault})"
        return f"LOAD(WIDTH, {storage}, {rows}, {row} * {width}.value + channel)"
