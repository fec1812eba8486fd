"""Fully connected layers and matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.graph import Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels import gemm
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.gemm import Packing, Panels, Rows
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float32
from armnn_cpuacc.native.program import Address
from armnn_cpuacc.native.runner import in_parallel

_USUAL_ROWS = 128


def tile_for_any_length(rows: int, columns: int) -> gemm.Tile:
    """Choose a tile for rows that are tokens or a batch, so that a new count compiles nothing."""
    return gemm.tile_shape(1 if rows == 1 else _USUAL_ROWS, columns)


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


def packed_shape(groups: int, depth: int, columns: int) -> tuple[int, ...]:
    packing = Packing(columns)
    return groups, packing.vectors, depth, packing.lanes


def weight_panels(
    layer: Layer, weights: Tensor, bias: Tensor | None, groups: int = 1
) -> tuple[Panels, list[Call]]:
    """Pack weights [outputs, ...]: once if they are constant, or else by the calls returned."""
    columns, depth = weights.shape[0] // groups, math.prod(weights.shape[1:])
    offsets = layer.address(bias) if bias else None
    if weights.is_constant:
        address = layer.packed(
            ("gemm", groups),
            lambda array: gemm.pack(array.reshape(groups, columns, depth).transpose(0, 2, 1)),
            weights,
        )
        return Panels(address, depth, columns, groups, offsets), []
    packed = layer.scratch(packed_shape(groups, depth, columns))
    view = layer.view(weights)
    calls = []
    if not view.is_dense:
        dense = layer.scratch(view.shape)
        calls, view = copy(view, dense), dense
    matrices = View.dense(view.address, (groups, columns, depth)).transposed(0, 2, 1)
    return Panels(packed.address, depth, columns, groups, offsets), calls + pack_now(
        matrices, packed
    )


def rows_of(view: View) -> Rows:
    return Rows(view.address, view.row_stride)


@lowers(ops.FullyConnected, declines=needs_float32, finishes=True, strided=True)
def _fully_connected(layer: Layer) -> Sequence[Call]:
    x, weights, bias = layer.inputs
    panels, calls = weight_panels(layer, weights, bias)
    rows = x.size // panels.depth
    left, result = rows_of(layer.view(x)), rows_of(layer.result)
    tile = tile_for_any_length(rows, panels.columns)
    return [*calls, gemm.multiply(left, panels, result, range(rows), layer.epilogue(), tile)]


@lowers(ops.MatMul, declines=needs_float32, finishes=True)
def _matmul(layer: Layer) -> Sequence[Call]:
    a, b = layer.inputs
    result, epilogue = layer.result, layer.epilogue()
    *batch, rows, columns = result.shape
    depth = b.shape[-2]
    shape = packed_shape(math.prod(b.shape[:-2]), depth, columns)
    address: Address
    if b.is_constant:
        calls = []
        address = layer.packed("matmul", lambda b: gemm.pack(b.reshape(-1, depth, columns)), b)
    else:
        packed = layer.scratch(shape)
        matrices = View.dense(layer.address(b), (shape[0], depth, columns))
        calls, address = pack_now(matrices, packed), packed.address
    left = layer.view(a).broadcast((*batch, rows, depth))
    right = View.dense(address, (*b.shape[:-2], *shape[1:])).broadcast((*batch, *shape[1:]))
    if shape[0] == 1:  # One right matrix serves every row.
        batch, rows = [], result.size // columns

    tile, products = tile_for_any_length(rows, columns), []
    for number, index in enumerate(np.ndindex(*batch)):
        panels = Panels(right[index].address, depth, columns)
        numbers = range(number * rows, (number + 1) * rows)
        source, target = rows_of(left[index]), rows_of(result[index])
        products.append(gemm.multiply(source, panels, target, numbers, epilogue, tile))
    if len(products) >= 2 * layer.threads:
        products = [in_parallel([[product] for product in products])]
    return calls + products
