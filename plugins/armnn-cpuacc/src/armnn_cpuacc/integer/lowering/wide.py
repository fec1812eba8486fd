"""Products of 16-bit inputs and 8-bit weights: one for the low bytes, and one for the high."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn_cpuacc.integer.lowering.checks import declines_weights, explained, needs_constant_bias
from armnn_cpuacc.integer.lowering.conversion import requantize
from armnn_cpuacc.integer.lowering.products import as_image, product_of
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import INTEGER, Strip, lowers

_LOW_BYTE = Formula((Step("uint8", (0,)),))
_HIGH_BYTE = Formula((Step("shift_right", (0, 1)), Step("int8", (-1,))))
# From the low and high sums, 256 and the bias.
_WIDENED = Step("int64", (0,)), Step("int64", (1,))
_TOTAL = Formula((*_WIDENED, Step("mul", (-2, 2)), Step("add", (-1, -3)), Step("add", (-4, 3))))


def _is_wide(node: Node) -> bool:
    return all(x.dtype == np.int16 and x.quantization for x in (node.inputs[0], node.output))


@explained
def _declines(node: Node) -> str:
    x, weights, bias = node.inputs
    if not _is_wide(node):
        return "not 16 bits"
    fixed_point.requantization(node)
    if not -(2**15) <= fixed_point.zero_point_of(x) < 2**15:
        return "its input cannot hold its own zero point"
    return declines_weights(weights) or needs_constant_bias(bias)


@lowers(ops.Conv2d, ops.FullyConnected, priority=INTEGER + 1, declines=_declines, strided=True)
def _wide(layer: Layer) -> Sequence[Call]:
    (x, weights, bias), source, result = layer.inputs, layer.view(layer.inputs[0]), layer.result
    if weights.rank == 2:
        source, result = as_image(source), as_image(result)
    plane, sums = layer.scratch(source.shape, 1), [layer.scratch(result.shape) for _ in range(2)]
    product, eight = product_of(layer, layer.op, plane), layer.view(np.array(8, np.int16))
    high_zero, low_zero = divmod(fixed_point.zero_point_of(x), 256)
    totals = layer.scratch(result.shape, 8)
    terms = [*sums, layer.view(np.array(256, np.int64)), layer.view(bias.value.astype(np.int64))]
    return [
        evaluate(_LOW_BYTE, [source], plane, ["int16"]),
        *product.sums("uint8", low_zero)(Strip.whole(plane, sums[0])),
        evaluate(_HIGH_BYTE, [source, eight], plane, ["int16", "int16"]),
        *product.sums("int8", high_zero)(Strip.whole(plane, sums[1])),
        evaluate(_TOTAL, terms, totals, ["int32", "int32", "int64", "int64"]),
        requantize(layer, fixed_point.requantization(layer.node), totals, result),
    ]
