"""From real numbers to integers, and back."""

from typing import cast

import attrs

from armnn import fixed_point, ops
from armnn.graph import Array, Node
from armnn_cpuref.quantized.common import centred
from armnn_cpuref.registry import kernel, never


@kernel(ops.Dequantize, declines=never)
def dequantize(node: Node, x: Array) -> Array:
    quantization = cast(ops.Dequantize, node.op).quantization
    return fixed_point.dequantize(x, attrs.evolve(node.inputs[0], quantization=quantization))


@kernel(ops.Quantize, declines=never)
def quantize(node: Node, x: Array) -> Array:
    (source,), rounding = node.inputs, cast(ops.Quantize, node.op).rounding
    if x.dtype.kind != "f":
        if fixed_point.is_integer_requantization(node):
            return fixed_point.requantization(node)(centred(source, x))
        x = fixed_point.dequantize(x, source)
    return fixed_point.quantize(x, node.output, rounding)
