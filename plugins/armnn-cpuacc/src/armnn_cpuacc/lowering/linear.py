"""Fully connected layers and matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from armnn import ops
from armnn.graph import Node, Tensor
from armnn.sizes import at_least, is_known_to_be, is_open, pinned, round_up
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.integer_product import multiply_integers
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.product import USUAL_ROWS, Tile, best_packing, multiply, tile_shape
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, needs_float, needs_float32
from armnn_cpuacc.native.loops import for_each


def tile_for_any_length(rows: int, packing: Packing) -> Tile:
    """Choose a tile for rows that are tokens or a batch, so that a new count compiles nothing."""
    return tile_shape(1 if is_known_to_be(rows, 1) else USUAL_ROWS, packing)


def for_any_length(rows: int, packing: Packing, calls: Callable[[Tile], list[Call]]) -> list[Call]:
    """Return the calls for such a tile and, where the rows may be one, those for a single row."""
    usual = calls(tile_for_any_length(rows, packing))
    if not is_open(rows):
        return usual
    several = at_least(rows, 2)
    single = calls(tile_shape(1, packing))
    return [*(c.only_if(several) for c in usual), *(c.only_if(1 - several) for c in single)]


def pack_now(matrices: View, packed: View) -> list[Call]:
    """Return calls that pack [groups, depth, columns] into [groups, vectors, depth, lanes]."""
    columns = matrices.shape[2]
    packing = Packing(columns)
    whole = columns // packing.lanes
    vectors = matrices.narrow(2, 0, whole * packing.lanes).split(2, packing.lanes)
    calls = copy(vectors.transposed(0, 2, 1, 3), packed[:, :whole])
    if whole < packing.vectors:
        last = packing.last_lanes
        calls += copy(matrices[:, :, -last:], packed[:, -1, :, :last])
    return calls


def weight_panels(
    layer: Layer, weights: Tensor, bias: Tensor | None, groups: int = 1
) -> tuple[Panels, list[Call]]:
    """Pack weights [outputs, ...]: once if they are constant, or else by the calls returned."""
    columns = pinned(weights.shape[0] // groups)  # An open number may not fill whole vectors.
    depth = math.prod(weights.shape[1:])
    offsets = layer.address(bias) if bias else None
    if weights.is_constant:
        packing = best_packing(depth, columns, weights.shape[-1], weights.dtype.name)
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
        calls += copy(view, dense)
        view = dense
    matrices = View.dense(view.address, (groups, columns, depth)).transposed(0, 2, 1)
    calls += pack_now(matrices, packed)
    return Panels(packed.address, depth, packing, groups, offsets), calls


@lowers(ops.FullyConnected, declines=needs_float, finishes=True, strided=True, takes_halves=True)
def _fully_connected(layer: Layer) -> Sequence[Call]:
    x, weights, bias = layer.inputs
    panels, calls = weight_panels(layer, weights, bias)
    rows = Range(0, math.prod(x.shape[:-1]))
    left, result, epilogue = layer.view(x).rows, layer.result.rows, layer.epilogue()

    def product(tile: Tile) -> list[Call]:
        return multiply(left, panels, result, rows, tile, epilogue, scratch=layer.scratch)

    return calls + for_any_length(rows.count, panels.packing, product)


def _declines_fixed_columns(node: Node) -> str:
    return needs_float32(node) or ("open columns" if is_open(node.output.shape[-1]) else "")


@lowers(ops.MatMul, priority=1, declines=_declines_fixed_columns, finishes=True)
def _matmul(layer: Layer) -> Sequence[Call]:
    b = layer.inputs[1]
    *batch, depth, columns = b.shape
    packing = Packing(columns)
    shape = packing.shape(math.prod(batch), depth)
    if b.is_constant:
        address = layer.packed("matmul", lambda b: packing.pack(b.reshape(-1, depth, columns)), b)
        packed, calls = View.dense(address, shape), []
    else:
        packed = layer.scratch(shape)
        calls = pack_now(View.dense(layer.address(b), (shape[0], depth, columns)), packed)
    return calls + _products(layer, packed, packing, packing, layer.result)


@lowers(ops.MatMul, declines=needs_float32)
def _matmul_of_any_width(layer: Layer) -> Sequence[Call]:
    """The columns are made up to whole tiles with garbage, so one kernel serves any number."""
    b, result, lanes = layer.inputs[1], layer.result, target().lanes
    *batch, depth, columns = b.shape
    panel = Packing((4 if target().registers > 16 else 2) * lanes)
    packing = Packing(round_up(columns, panel.columns))
    matrices = View.dense(layer.address(b), (math.prod(batch), depth, columns))
    packed = layer.scratch(packing.shape(matrices.shape[0], depth))
    whole, rest = divmod(columns, lanes)
    vectors = matrices.narrow(2, 0, whole * lanes).split(2, lanes).transposed(0, 2, 1, 3)
    wide = layer.scratch((*result.shape[:-1], packing.columns))
    return [
        *copy(vectors, packed.narrow(1, 0, whole)),
        *copy(matrices.narrow(2, whole * lanes, rest), packed[:, whole].narrow(2, 0, rest)),
        *_products(layer, packed, packing, panel, wide),
        *copy(wide.narrow(-1, 0, columns), result),
    ]


def _needs_plain_integers(node: Node) -> str:
    is_plain = not any(x.quantization for x in (*node.inputs, node.output))
    usable = is_plain and node.output.dtype.kind in "iu" and node.output.dtype.itemsize >= 4
    return "" if usable else "not plain integers"


@lowers(ops.MatMul, priority=2, declines=_needs_plain_integers)
def _matmul_of_integers(layer: Layer) -> Sequence[Call]:
    result, batch = layer.result, layer.result.shape[:-2]
    left, right = (layer.view(x).broadcast((*batch, *x.shape[-2:])) for x in layer.inputs)

    def product(number: int) -> list[Call]:
        index = _unravel(number, batch)
        return [multiply_integers(left[index], right[index], result[index])]

    count = math.prod(batch)
    return for_each(count, product, in_order=not is_open(count) and count < 2 * layer.threads)


def _products(
    layer: Layer, packed: View, packing: Packing, panel: Packing, result: View
) -> list[Call]:
    """Multiply a `MatMul`'s first input by its second, which is `packed`, in tiles for `panel`."""
    (a, b), epilogue = layer.inputs, layer.epilogue()
    *batch, rows, _ = result.shape
    depth, matrix = b.shape[-2], packed.shape[1:]
    left = layer.view(a).broadcast((*batch, rows, depth))
    right = View.dense(packed.address, (*b.shape[:-2], *matrix)).broadcast((*batch, *matrix))
    if is_known_to_be(packed.shape[0], 1):  # One right matrix serves every row.
        batch, rows = [], math.prod(result.shape[:-1])
    count = math.prod(batch)

    def product(number: int) -> list[Call]:
        index = _unravel(number, batch)
        panels = Panels(right[index].address, depth, packing)
        numbers = Range(number * rows, (number + 1) * rows)
        source, target = left[index].rows, result[index].rows
        return for_any_length(
            rows, panel, lambda tile: multiply(source, panels, target, numbers, tile, epilogue)
        )

    is_few = not is_open(count) and count < 2 * layer.threads
    return for_each(count, product, in_order=is_few)


def _unravel(number: int, shape: Sequence[int]) -> tuple[int, ...]:
    index = []
    for size in reversed(shape):
        number, position = divmod(number, size)
        index.append(position)
    return tuple(reversed(index))
