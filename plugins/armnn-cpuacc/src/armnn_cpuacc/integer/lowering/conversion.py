"""From float32 or from sums to quantised integers, and back, as formulas."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.fixed_point import Requantization, quantization_of
from armnn.graph import Node, Operator, Tensor
from armnn_cpuacc.integer.lowering.arithmetic import Arithmetic
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.kernels.formula import Formula, Step
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.formulas import Input
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers

_SHORT = (np.int8, np.uint8, np.int16, np.uint16)


def _in_line(*steps: tuple[str | int, ...]) -> Formula:
    """Each step is a function and its inputs, after the result of the step before or input 0."""
    return Formula(
        tuple(Step(str(name), (-at, *map(int, rest))) for at, (name, *rest) in enumerate(steps))
    )


def _call(layer: Layer, formula: Formula, *constants: np.ndarray) -> Sequence[Call]:
    inputs: list[Input] = [layer.inputs[0], *constants]
    views, dtypes = list(map(layer.view, inputs)), [each.dtype.name for each in inputs]
    return [evaluate(formula, views, layer.result, dtypes)]


def _declines_dequantize(node: Node) -> str:
    dtype = node.inputs[0].dtype
    return "" if dtype in _SHORT else f"it cannot dequantise {dtype}"


@lowers(ops.Dequantize, declines=_declines_dequantize, strided=True)
def _dequantize(layer: Layer) -> Sequence[Call]:
    scales, zero_points = layer.op.quantization.arrays(layer.inputs[0].rank)
    formula = _in_line(("float32",), ("sub", 1), ("mul", 2))
    return _call(layer, formula, zero_points.astype(np.float32), scales)


def _declines_quantize(node: Node) -> str:
    source, dtype = node.inputs[0].dtype, node.output.dtype
    usable = source == np.float32 and dtype in _SHORT
    return "" if usable else f"it cannot quantise {source} to {dtype}"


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
    steps = (scaling, 1), ("saturate", 2, 3), (rounding,), ("int32",)
    formula = _in_line(*steps, ("add", 4), (output.dtype.name,))
    return _call(layer, formula, scales, *ends, zero_points.astype(np.int32))


@attrs.frozen(eq=False)
class Requantize(Operator):
    """From a product's exact sums, in int32, to a tensor `like` this one."""

    wanted: Requantization
    like: Tensor

    def infer(self, sums: Tensor) -> Tensor:
        return self.like.like()


@lowers(Requantize, strided=True)
def _requantize(layer: Layer) -> Sequence[Call]:
    return [requantize(layer, layer.op.wanted, layer.view(layer.inputs[0]), layer.result)]


def requantize(layer: Layer, wanted: Requantization, sums: View, result: View) -> Call:
    """Return the call that follows `fixed_point.Rescale` literally, for int32 or int64 sums."""
    terms = Arithmetic(layer)
    terms.requantized(terms.read(sums, f"i{sums.itemsize}"), wanted)
    return terms.call(result)
