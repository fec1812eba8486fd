"""What element-wise operators give for every byte, or pair of bytes, that they can meet."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from armnn import fixed_point, ops
from armnn.fixed_point import Rescale, scale_of, zero_point_of
from armnn.graph import Array, Node, Operator, Quantization, Tensor
from armnn.ops import BinaryKind, Rounding

_ON_REALS: dict[BinaryKind, Callable[[Array, Array], Array]] = {
    BinaryKind.ADD: operator.add,
    BinaryKind.SUB: operator.sub,
    BinaryKind.MUL: operator.mul,
    BinaryKind.SQUARED_DIFFERENCE: lambda a, b: np.square(a - b),
    BinaryKind.MAXIMUM: np.maximum,
    BinaryKind.MINIMUM: np.minimum,
    BinaryKind.PRELU: lambda x, slope: np.where(x < 0, x * slope, x),
}
BINARY_KINDS = frozenset(_ON_REALS)


@attrs.frozen
class MapBytes(Operator):
    """Like `Lookup`, for an output of any 8-bit type and scale. `label` says what it stands for."""

    table: bytes = attrs.field(repr=False)
    dtype: np.dtype[Any]
    quantization: Quantization | None
    label: str = "Lookup"

    def infer(self, x: Tensor) -> Tensor:
        return Tensor(x.shape, self.dtype, self.quantization)


def every_value(tensor: Tensor) -> Array:
    """Return each byte in the order of a table: that of the unsigned numbers."""
    return np.arange(256, dtype=np.uint8).view(tensor.dtype)


def unary_table(node: Node) -> Array | None:
    """Return the outputs for `every_value` of an 8-bit input, if the node has such a table."""
    if isinstance(node.op, MapBytes):
        return np.frombuffer(node.op.table, node.op.dtype)
    table = fixed_point.table(node)
    return None if table is None else np.roll(table, np.iinfo(node.inputs[0].dtype).min)


def prelu_rescales(node: Node) -> tuple[Rescale, Rescale]:
    """For inputs above zero, and below."""
    x, slope, output = map(scale_of, (*node.inputs, node.output))
    return Rescale.of(x / output), Rescale.of(x * slope / output)


@np.errstate(all="ignore")
def binary_results(node: Node, a: Array, b: Array) -> Array:
    """Return the outputs of a node with one of `BINARY_KINDS`, for stored inputs that broadcast."""
    op, output = node.op, node.output
    assert isinstance(op, ops.Binary)
    is_extreme = op.kind in (BinaryKind.MAXIMUM, BinaryKind.MINIMUM)
    rescales = any(x.quantization != output.quantization for x in node.inputs)
    if op.rounding is Rounding.FLOAT or (is_extreme and rescales):
        real = _ON_REALS[op.kind](*map(fixed_point.dequantize, (a, b), node.inputs))
        return fixed_point.quantize(real.clip(*op.clamp), output, op.rounding)
    a, b = (x.astype(np.int64) - zero_point_of(t) for x, t in zip((a, b), node.inputs, strict=True))
    if op.kind is BinaryKind.MUL:
        return fixed_point.requantization(node)(a * b).astype(output.dtype)
    if op.kind is BinaryKind.PRELU:
        above, below = prelu_rescales(node)
        steps = np.where(a < 0, below(a * b), above(a))
    elif is_extreme:
        steps = _ON_REALS[op.kind](a, b)
    else:
        addition = fixed_point.addition(node)
        a, b = addition.first(a << addition.left_shift), addition.second(b << addition.left_shift)
        return addition.output(_ON_REALS[op.kind](a, b)).astype(output.dtype)
    stored = np.clip(steps + zero_point_of(output), *fixed_point.bounds(output, op.clamp))
    return np.asarray(stored, output.dtype)
