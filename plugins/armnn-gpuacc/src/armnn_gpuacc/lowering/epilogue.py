"""Element-wise work that a kernel does on its results before it stores them.

A kernel defines `WIDTH`, ends its parameters with `EPILOGUE_PARAMETERS`, and stores
`EPILOGUE(result, index, channel)`: `result` is a `Vector` of `WIDTH` floats bound for the output's
element `index`, which is at `channel` on the last axis.
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import dropwhile

import attrs
import numpy as np

from armnn.graph import Tensor
from armnn.sizes import (
    is_known_to_be,
)
from armnn_gpuacc.formulas import Expression, Formula
from armnn_gpuacc.launch import Argument, Divisor, same_sizes, storage_type


def access(operand: Tensor, output: Tensor) -> str | None:
    """Where an epilogue reads `operand`, which broadcasts to `output`; None if it cannot."""
    if is_known_to_be(operand.size, 1):
        return "0"
    inner = tuple(dropwhile(lambda size: is_known_to_be(size, 1), operand.shape))
    if same_sizes(inner, output.shape[-1:]):
        return "channel"
    if is_known_to_be(operand.size, output.size):
        return "index"
    return "period" if same_sizes(inner, output.shape[-len(inner) :]) else None


@attrs.frozen
class Epilogue:
    source: str
    arguments: tuple[Argument, ...]
    sizes: Mapping[str, int | float] = attrs.field(factory=dict)
    """More that it reads from the kernel's own."""
    defines: Mapping[str, object] = attrs.field(factory=dict)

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
            fetches = (f"PREFETCH({x} + {x}_offset + (index));" for x in writer.residuals)
            lines.append(f"#define {macro}_PREFETCH(index) {' '.join(fetches)}")
        return cls("\n".join(lines), tuple(writer.arguments))


class _Writer:
    def __init__(self, output: Tensor, prefix: str) -> None:
        self.parameters: list[str] = []
        self.passed: list[str] = []
        self.arguments: list[Argument] = []
        self.statements: list[str] = []
        self.residuals: list[str] = []  # The operands that are as large as the output.
        self._output, self._prefix = output, prefix
        self._variables: dict[Expression, str] = {}

    def spell(self, expression: Expression) -> str:
        if not isinstance(expression, Formula | Tensor):
            return self._number(expression)
        if expression not in self._variables:
            if isinstance(expression, Tensor):
                value = self._load(expression)
            else:
                value = expression.text.format(*map(self.spell, expression.operands))
            name = self._variables[expression] = f"v{len(self._variables)}"
            self.statements.append(f"    const Vector {name} = {value};")
        return self._variables[expression]

    def _number(self, value: float) -> str:
        name = f"{self._prefix}{len(self.arguments)}"
        self.parameters.append(f", const float {name}")
        self.passed.append(f", {name}")
        with np.errstate(over="ignore"):
            self.arguments.append(float(np.float32(value)))
        return f"((Vector){name})"

    def _load(self, tensor: Tensor) -> str:
        name, storage = f"{self._prefix}{len(self.arguments)}", storage_type(tensor)
        self.parameters.append(f", INPUT({storage}, {name})")
        self.passed.append(f", {name}, {name}_offset")
        self.arguments.append(tensor)
        at = access(tensor, self._output)
        if at == "index":
            self.residuals.append(name)
        if at == "period":
            self.parameters.append(f", const Divisor {name}_size")
            self.passed.append(f", {name}_size")
            self.arguments.append(Divisor(tensor.size))
            at = f"modulo(index, {name}_size)"
        return f"LOAD({1 if at == '0' else 'WIDTH'}, {storage}, {name} + {name}_offset, {at})"
