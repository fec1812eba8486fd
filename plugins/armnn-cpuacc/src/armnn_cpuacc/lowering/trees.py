"""Decision trees."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import fill
from armnn_cpuacc.kernels.trees import ForestParameters, ForestVariant, walk_forest
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, no_kernel


def _declines(node: Node) -> str:
    dtype = node.inputs[0].dtype
    return "" if dtype == np.float32 else no_kernel(node, dtype)


@lowers(ops.Forest, declines=_declines)
def _forest(layer: Layer) -> Sequence[Call]:
    x, roots, branches, bounds, weights, columns = map(layer.view, layer.inputs)
    (rows, features), (trees,), width = x.shape, roots.shape, weights.shape[1]
    parameters = ForestParameters(
        source=x.address,
        features=features,
        roots=roots.address,
        trees=trees,
        branches=branches.address,
        bounds=bounds.address,
        weights=weights.address,
        width=width,
        columns=columns.address,
        target=layer.result.address,
        targets=layer.op.targets,
    )
    variant, cycles = ForestVariant(layer.op.kind), rows * trees * (40 + width)
    return [
        *fill(layer.result, np.array(layer.op.identity, np.float32)),
        walk_forest(variant, parameters, units=rows, cycles=cycles),
    ]
