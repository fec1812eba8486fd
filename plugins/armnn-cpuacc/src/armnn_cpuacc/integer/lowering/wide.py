"""Products of 16-bit inputs and 8-bit weights: one for the low bytes, and one for the high."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Node
from armnn_cpuacc.integer.lowering.checks import declines_weights, explained
from armnn_cpuacc.integer.lowering.products import as_image, product_of, whole
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers

_LOW_BYTE = Formula((Step("uint8", (0,)),))
_HIGH_BYTE = Formula((Step("shift_right", (0, 1)), Step("int8", (-1,))))
# From the low and high sums, 256 and the bias.
_TOTAL = Step("int64", (0,)), Step("int64", (1,)), Step("mul", (-2, 2)), Step("add", (-1, -3))
_TOTAL += (Step("add", (-4, 3)),)
# These go on with the rescaling's constants, and then the output's zero point and bounds.
_IN_INTEGERS = Step("mul", (-5, 7)), Step("nudge", (-6, 8, 9)), Step("shift_right", (-7, 10))
_IN_FLOAT64 = Step("float64", (-5,)), Step("mul", (-6, 7)), Step("round_away", (-7,))
_STORED = Step("add", (-8, 4)), Step("clamp", (-9, 5, 6)), Step("int16", (-10,))


def _is_wide(node: Node) -> bool:
    return all(x.dtype == np.int16 and x.quantization for x in (node.inputs[0], node.output))


@explained
def _declines(node: Node) -> str:
    x, weights, bias = node.inputs
    if not _is_wide(node):
        return "not 16 bits"
    if fixed_point.requantization(node).rescale.rounding is ops.Rounding.FLOAT:
        return "it does not round 16-bit results in float32"
    if not -(2**15) <= fixed_point.zero_point_of(x) < 2**15:
        return "its input cannot hold its own zero point"
    return declines_weights(weights) or "its bias must be constant" * (not bias.is_constant)


@lowers(ops.Conv2d, ops.FullyConnected, declines=_declines, strided=True)
def _wide(layer: Layer) -> Sequence[Call]:
    (x, weights, bias), source, result = layer.inputs, layer.view(layer.inputs[0]), layer.result
    if weights.rank == 2:
        source, result = as_image(source), as_image(result)
    plane, sums = layer.scratch(source.shape, 1), [layer.scratch(result.shape) for _ in range(2)]
    product, eight = product_of(layer, layer.op, plane), layer.view(np.array(8, np.int16))
    high_zero, low_zero = divmod(fixed_point.zero_point_of(x), 256)

    wanted = fixed_point.requantization(layer.node)
    rescale, limits = wanted.rescale, (wanted.zero_point, wanted.low, wanted.high)
    if rescale.rounding is ops.Rounding.SINGLE:
        steps, constants = _IN_FLOAT64, [*np.array(limits, np.float64), rescale.factor]
    else:
        parts = rescale.multiplier, rescale.nudge, rescale.negative_nudge, rescale.shift
        steps, constants = _IN_INTEGERS, [*np.array(limits, np.int64), *parts]
    arrays = [np.array(each) for each in (np.int64(256), bias.value.astype(np.int64), *constants)]
    dtypes = ["int32", "int32", *(each.dtype.name for each in arrays)]
    return [
        evaluate(_LOW_BYTE, [source], plane, ["int16"]),
        *product.sums("uint8", low_zero)(whole(plane, sums[0])),
        evaluate(_HIGH_BYTE, [source, eight], plane, ["int16", "int16"]),
        *product.sums("int8", high_zero)(whole(plane, sums[1])),
        evaluate(
            Formula(_TOTAL + steps + _STORED), [*sums, *map(layer.view, arrays)], result, dtypes
        ),
    ]
