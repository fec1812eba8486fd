"""Fully connected layers and matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.product import USUAL_ROWS, Tile, best_packing, multiply, tile_shape
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32
from armnn_cpuacc.native.program import Address
from armnn_cpuacc.native.runner import in_parallel


def tile_for_any_length(rows: int, packing: Packing) -> Tile:
    """Choose a tile for rows that are tokens or a batch, so that a new count compiles nothing."""
    return tile_shape(1 if rows == 1 else USUAL_ROWS, packing)


def pack_now(matrices: View, packed: View) -> list[Call]:
    """Return calls that pack [groups, depth, columns] into [groups, vectors, depth, lanes]."""
    columns = matrices.shape[2]
    packing = Packing(columns)
    whole = columns // packing.lanes
    vectors = matrices[:, :, : whole * packing.lanes].split(2, packing.lanes)
    calls = copy(vectors.transposed(0, 2, 1, 3), packed[:, :whole])
    if whole < packing.vectors:
        last = packing.last_lanes
        calls += copy(matrices[:, :, -last:], packed[:, -1, :, :last])
    return calls


def weight_panels(
    layer: Layer, weights: Tensor, bias: Tensor | None, groups: int = 1
) -> tuple[Panels, list[Call]]:
    """Pack weights [outputs, ...]: once if they are constant, or else by the calls returned."""
    columns, depth = weights.shape[0] // groups, math.prod(weights.shape[1:])
    offsets = layer.address(bias) if bias else None
    if weights.is_constant:
        packing = best_packing(depth, columns, run=weights.shape[-1])
        address = layer.packed(
            ("product", groups),
            lambda array: packing.pack(array.reshape(groups, columns, depth).mT),
            weights,
        )
        return Panels(address, depth, packing, groups, offsets), []
    packing = Packing(columns)
    packed = layer.scratch(packing.shape(groups, depth))
    view = layer.view(weights)
    calls = []
    if not view.is_dense:
        dense = layer.scratch(view.shape)
        calls, view = copy(view, dense), dense
    matrices = View.dense(view.address, (groups, columns, depth)).transposed(0, 2, 1)
    calls += pack_now(matrices, packed)
    return Panels(packed.address, depth, packing, groups, offsets), calls


@lowers(ops.FullyConnected, declines=needs_float32, finishes=True, strided=True)
def _fully_connected(layer: Layer) -> Sequence[Call]:
    x, weights, bias = layer.inputs
    panels, calls = weight_panels(layer, weights, bias)
    rows = range(x.size // panels.depth)
    left, result, epilogue = layer.view(x).rows, layer.result.rows, layer.epilogue()
    tile = tile_for_any_length(len(rows), panels.packing)
    return calls + multiply(left, panels, result, rows, tile, epilogue, scratch=layer.scratch)


@lowers(ops.MatMul, declines=needs_float32, finishes=True)
def _matmul(layer: Layer) -> Sequence[Call]:
    a, b = layer.inputs
    result, epilogue = layer.result, layer.epilogue()
    *batch, rows, columns = result.shape
    depth = b.shape[-2]
    packing = Packing(columns)
    shape = packing.shape(math.prod(b.shape[:-2]), depth)
    address: Address
    if b.is_constant:
        calls = []
        address = layer.packed("matmul", lambda b: packing.pack(b.reshape(-1, depth, columns)), b)
    else:
        packed = layer.scratch(shape)
        matrices = View.dense(layer.address(b), (shape[0], depth, columns))
        calls, address = pack_now(matrices, packed), packed.address
    left = layer.view(a).broadcast((*batch, rows, depth))
    right = View.dense(address, (*b.shape[:-2], *shape[1:])).broadcast((*batch, *shape[1:]))
    if shape[0] == 1:  # One right matrix serves every row.
        batch, rows = [], result.size // columns

    tile, products = tile_for_any_length(rows, packing), []
    for number, index in enumerate(np.ndindex(*batch)):
        panels = Panels(right[index].address, depth, packing)
        numbers = range(number * rows, (number + 1) * rows)
        products += multiply(left[index].rows, panels, result[index].rows, numbers, tile, epilogue)
    if len(products) >= 2 * layer.threads:
        products = [in_parallel([[product] for product in products])]
    return calls + products
