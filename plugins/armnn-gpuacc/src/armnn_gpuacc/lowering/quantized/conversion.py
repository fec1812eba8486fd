"""From real numbers to integers and back, and functions of one integer as tables."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node, Quantization, Tensor
from armnn_gpuacc.launch import Launch, Target, constant, is_multiple
from armnn_gpuacc.lowering import layout
from armnn_gpuacc.lowering.quantized.constants import HEADER, narrow_zero_point, shares_one_scale
from armnn_gpuacc.lowering.registry import DeclinedError, decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel, c_type
from armnn_gpuacc.lowering.strided import mapping

_WIDTH = 4


def _converted(
    text: str, x: Tensor, output: Tensor, stored: Tensor, target: Target, **sizes: int
) -> Launch:
    """`text` is in terms of an element `a`, and of the `scale` and the `zero` of `stored`."""
    quantization = fixed_point.quantization_of(stored)
    decline_if(stored.dtype.itemsize > 4, f"it does not convert quantised {stored.dtype}")
    if quantization.per_channel or stored.dtype.itemsize > 2 or not is_multiple(x.size, _WIDTH):
        scales, zero_points = quantization.arrays(x.rank)
        scaling = {"scale": constant(scales, np.float32), "zero": constant(zero_points, np.int64)}
        kernel = mapping(text, {"a": x, **scaling}, output, sizes=sizes, headers=[HEADER])
        return kernel.over(output.size, target)
    items, scale, zero = x.size // _WIDTH, float(quantization.scale), narrow_zero_point(stored)
    every = {"items": items, "scale": scale, "zero": zero, **sizes}
    tensors = {"x": x}, {"out": output}
    kernel = Kernel("quantized/convert", *tensors, every, {"CONVERSION": text}, [HEADER], _WIDTH)
    return kernel.over(items, target)


def _to_integers(x: Tensor, output: Tensor, rounding: ops.Rounding, target: Target) -> Launch:
    text = f"convert_{c_type(output.dtype)}_sat(steps_of(a, scale, s.to_even) + zero)"
    return _converted(text, x, output, output, target, to_even=int(rounding is ops.Rounding.FLOAT))


def _to_floats(x: Tensor, quantization: Quantization, output: Tensor, target: Target) -> Launch:
    stored = attrs.evolve(x, quantization=quantization)
    return _converted("(float)(a - zero) * scale", x, output, stored, target)


@lowers(ops.Dequantize, quantized=True)
def dequantize(op: ops.Dequantize, node: Node, target: Target) -> Iterator[Launch]:
    (x,) = node.inputs
    yield _to_floats(x, op.quantization or fixed_point.quantization_of(x), node.output, target)


@lowers(ops.Quantize, plain=False, quantized=True)
def quantize(op: ops.Quantize, node: Node, target: Target) -> Iterator[Launch]:
    if node.inputs[0].dtype.kind == "f":
        yield _to_integers(node.inputs[0], node.output, op.rounding, target)
    else:
        yield from look_up(op, node, target)


@lowers(ops.Lookup)
@lowers(ops.Lookup, ops.Unary, ops.Clamp, plain=False, quantized=True)
def look_up(op: object, node: Node, target: Target) -> Iterator[Launch]:
    (x,), output = node.inputs, node.output
    if (table := fixed_point.table(node)) is None:
        raise DeclinedError(f"it has no table for {node.op.label} on quantised {x.dtype}")
    sizes, tables = {"least": int(np.iinfo(x.dtype).min)}, {"table": constant(table, output.dtype)}
    kernel = mapping("table[a - s.least]", {"a": x}, output, tables=tables, sizes=sizes)
    yield kernel.over(output.size, target)


@lowers(ops.Concat, plain=False, quantized=True)
def concat(op: ops.Concat, node: Node, target: Target) -> Iterator[Launch]:
    """A part on another scale goes through real numbers first."""
    output, parts = node.output, list(node.inputs)
    for index, part in enumerate(() if shares_one_scale(node) else node.inputs):
        decline_if(output.quantization and output.quantization.per_channel, "it has several scales")
        if not part.is_empty:
            real, parts[index] = Tensor(part.shape, np.float32), output.like(part.shape)
            yield _to_floats(part, fixed_point.quantization_of(part), real, target)
            yield _to_integers(real, parts[index], ops.Rounding.DOUBLE, target)
    yield from layout.concat(op, attrs.evolve(node, inputs=tuple(parts)), target)
