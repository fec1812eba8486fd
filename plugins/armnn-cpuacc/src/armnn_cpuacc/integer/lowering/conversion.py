"""From float32 to quantised integers, and back, as formulas."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.fixed_point import quantization_of
from armnn.graph import Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers

_SHORT = (np.int8, np.uint8, np.int16, np.uint16)


def _in_line(*steps: tuple[str | int, ...]) -> Formula:
    """Each step is a function and its inputs, after the result of the step before or input 0."""
    return Formula(
        tuple(Step(str(name), (-at, *map(int, rest))) for at, (name, *rest) in enumerate(steps))
    )


def _call(layer: Layer, formula: Formula, *constants: np.ndarray) -> Sequence[Call]:
    inputs = [layer.inputs[0], *constants]
    views, dtypes = list(map(layer.view, inputs)), [each.dtype.name for each in inputs]
    return [evaluate(formula, views, layer.result, dtypes)]


def _declines_dequantize(node: Node) -> str:
    dtype = node.inputs[0].dtype
    return f"it cannot dequantise {dtype}" * (dtype not in _SHORT)


@lowers(ops.Dequantize, declines=_declines_dequantize, strided=True)
def _dequantize(layer: Layer) -> Sequence[Call]:
    scales, zero_points = layer.op.quantization.arrays(layer.inputs[0].rank)
    formula = _in_line(("float32",), ("sub", 1), ("mul", 2))
    return _call(layer, formula, zero_points.astype(np.float32), scales)


def _declines_quantize(node: Node) -> str:
    source, dtype = node.inputs[0].dtype, node.output.dtype
    return f"it cannot quantise {source} to {dtype}" * (source != np.float32 or dtype not in _SHORT)


@lowers(ops.Quantize, declines=_declines_quantize, strided=True)
def _quantize(layer: Layer) -> Sequence[Call]:
    output = layer.outputs[0]
    scales, zero_points = quantization_of(output).arrays(output.rank)
    limits = np.iinfo(output.dtype)
    ends = (np.asarray(end - zero_points, np.float32) for end in (limits.min, limits.max))
    rounding = "round" if layer.op.rounding is ops.Rounding.FLOAT else "round_away"
    scaling = "div"
    if layer.context.config().fast_math and scales.min() > 1e-30:
        scaling, scales, rounding = "mul", np.asarray(1 / scales), "round"
    formula = _in_line(
        (scaling, 1), ("clamp", 2, 3), (rounding,), ("int32",), ("add", 4), (output.dtype.name,)
    )
    return _call(layer, formula, scales, *ends, zero_points.astype(np.int32))
