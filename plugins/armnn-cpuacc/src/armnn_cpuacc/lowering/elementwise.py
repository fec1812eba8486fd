"""Element-wise operators, alone or in chains."""

from __future__ import annotations

from collections.abc import Sequence

from armnn.graph import Node, Tensor
from armnn.sizes import estimate, is_known_shape
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.elementwise import evaluate
from armnn_cpuacc.lowering.formulas import ELEMENTWISE, has_no_formula, translate
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Stage, Strip, lowers, lowers_in_strips
from armnn_cpuacc.operators import Chain, members


def _declines(node: Node) -> str:
    return "" if isinstance(node.op, Chain) else has_no_formula(node)


def _like_output(node: Node) -> list[Tensor]:
    output = node.output
    is_narrow = output.rank > 1 and estimate(output.shape[-1]) < target().lanes
    if is_narrow and any(1 < estimate(t.size) < estimate(output.size) for t in node.inputs):
        return []  # Each row's load would overlap the last row's masked store, and wait for it.
    return [
        t for t in node.inputs if t.dtype == output.dtype and is_known_shape(t.shape, output.shape)
    ]


_TRAITS = {"strided": True, "in_place": _like_output, "takes_halves": True}


def _declines_image(node: Node) -> str:
    return _declines(node) or ("" if node.output.rank == 4 else "no image")


@lowers_in_strips(*ELEMENTWISE, Chain, priority=1, declines=_declines_image, **_TRAITS)
def _on_images(layer: Layer) -> Stage:
    formula, inputs = translate(members(layer.node))
    views = [layer.view(each).broadcast(layer.outputs[0].shape) for each in inputs]
    dtypes = [each.dtype.name for each in inputs]

    def stage(strip: Strip) -> Sequence[Call]:
        parts = [view.image_rows(strip.rows) for view in views]
        return [evaluate(formula, parts, strip.result.image_rows(strip.rows), dtypes)]

    return stage


@lowers(*ELEMENTWISE, Chain, declines=_declines, **_TRAITS)
def _on_any_shape(layer: Layer) -> Sequence[Call]:
    formula, inputs = translate(members(layer.node))
    dtypes = [each.dtype.name for each in inputs]
    return [evaluate(formula, [layer.view(each) for each in inputs], layer.result, dtypes)]
