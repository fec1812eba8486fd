"""Layers that quantise their float input anew at each run."""

from __future__ import annotations

from collections.abc import Iterator

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Node, Tensor
from armnn.sizes import ceil_div, minimum
from armnn_gpuacc.launch import Launch, Target, Variants
from armnn_gpuacc.lowering.lines import Lines, over_lines
from armnn_gpuacc.lowering.quantized.bytes import ByteProduct
from armnn_gpuacc.lowering.quantized.constants import HEADER
from armnn_gpuacc.lowering.reduction import reduce
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel, group_size

_ELEMENTS_PER_ITEM = 4


@lowers(ops.DynamicFullyConnected, plain=False, quantized=True)
def fully_connected(op: object, node: Node, target: Target) -> Variants:
    x, weights, bias = node.inputs
    steps, scale_and_zero = Tensor(x.shape, np.int8), Tensor((2,), np.float32)
    decline_if(not ByteProduct.suits(steps, weights), "its weights are not constant, or too long")
    sums = ByteProduct.of(attrs.evolve(node, inputs=(steps, weights, bias)))
    product = sums.to_floats(scale_and_zero, bias, node.output, target)
    return product.variants(target).after(*_quantize(x, steps, scale_and_zero, target))


def _quantize(x: Tensor, steps: Tensor, scale_and_zero: Tensor, target: Target) -> Iterator[Launch]:
    extremes = {}  # Those of each row, since one work-group would take long over the whole.
    for name, kind in (("lows", ops.ReduceKind.MIN), ("highs", ops.ReduceKind.MAX)):
        by_row = ops.Reduce(kind, (x.rank - 1,))
        extremes[name] = Tensor(x.shape[:-1], np.float32)
        yield from reduce(by_row, Node(by_row, (x,), (extremes[name],)), target)

    items = group_size(target)
    groups = minimum(ceil_div(x.size, items * _ELEMENTS_PER_ITEM), 4 * target.compute_units)
    reads, writes = {"x": x, **extremes}, {"out": steps, "range": scale_and_zero}
    sizes = {"elements": x.size}
    kernel = Kernel("quantized/quantize_dynamically", reads, writes, sizes, headers=[HEADER])
    yield over_lines(kernel, Lines(groups, extremes["lows"].size, 1), items, target)
