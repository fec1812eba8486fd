"""When a 3 x 3 convolution gains from Winograd's method, and how its work is blocked."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from armnn import ops
from armnn.graph import Array, Node
from armnn.sizes import at_least, ceil_div, estimate, is_known_to_be, maximum, minimum, round_up
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.formula import FLOAT, Epilogue
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.product import best_packing, multiply, tile_shape
from armnn_cpuacc.kernels.view import Rows
from armnn_cpuacc.kernels.winograd import Tiling, transform_filters
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.native.program import CACHE_LINE

_FETCHED_BYTES = 5.0  # Of weights, in a cycle, from beyond the L2 cache.
_CACHE_SHARE, _FEWEST_TILES = 0.4, 40  # Of a block.
_TRANSFORM_CYCLES = 2.2  # For a vector of one point, on the way in or out.


def tile_for(node: Node) -> int:
    """Return the side of the output tile that is fastest, or 0 for a direct convolution.

    It depends on neither the batch nor the threads, which must not change a result's bits.
    """
    op, weights = node.op, node.inputs[1]
    assert isinstance(op, ops.Conv2d)
    outputs, *size, inputs = weights.shape
    plain = (*size, *op.strides, *op.dilations, op.groups) == (3, 3, 1, 1, 1, 1, 1)
    if not plain or not weights.is_constant or min(inputs, outputs) < 8:
        return 0
    height, width = map(estimate, node.output.shape[1:3])
    vectors, lanes = Packing(outputs).vectors, target().lanes

    def cycles(tile: int) -> float:
        if tile:
            tiling = Tiling(tile, 1, height, width)
            rows, points = tiling.count, tiling.points
        else:
            rows, points = height * width, 9
        products = max(rows, 3) * points * inputs * vectors / 2
        fetching = FLOAT * points * inputs * outputs / _FETCHED_BYTES
        transforms = rows * points * (ceil_div(inputs, lanes) + vectors) * _TRANSFORM_CYCLES
        return max(products, fetching) + 0.2 * fetching + (transforms if tile else 0)

    return min((0, 2, 4), key=cycles)


def lower(layer: Layer) -> Sequence[Call]:
    x, weights, bias = layer.inputs
    source, result, epilogue = layer.view(x), layer.result, layer.epilogue()
    inputs, outputs, itemsize = source.shape[3], result.shape[3], result.itemsize
    tiling = Tiling(tile_for(layer.node), *result.shape[:3])

    packing = best_packing(inputs, outputs, inputs, epilogue.dtype)

    def pack(array: Array) -> Array:
        return transform_filters(packing.pack(array.reshape(1, outputs, -1).mT)[0], tiling.tile)

    address = layer.packed(("winograd", tiling.tile), pack, weights)
    panels = Panels(address, inputs, packing, tiling.points)
    pads, offsets = [before for before, _ in layer.op.pads], layer.address(bias)

    # A block's points should stay in cache, but each block reads all the weights again.
    tile_bytes = itemsize * tiling.points * max(inputs, outputs)
    size = max(int(target().cache_bytes * _CACHE_SHARE) // tile_bytes, _FEWEST_TILES)
    threads, count = layer.threads, tiling.count
    tile = tile_shape(min(estimate(math.prod(tiling.grid)), size), packing)
    groups, plain = ceil_div(count, tile.rows), Epilogue(dtype=epilogue.dtype)

    def block_maker(most_groups: int, *, is_shared: bool) -> Callable[[Range], list[Call]]:
        # An odd number of lines between points keeps them from sharing a set of the cache.
        lines = ceil_div(itemsize * most_groups * tile.rows * max(inputs, outputs), CACHE_LINE)
        stride = (lines // 2 * 2 + 1) * CACHE_LINE
        # A lone thread takes the points in order, so each product can replace the last's inputs.
        lag = tiling.points if is_shared else 1
        scratch = layer.scratch if is_shared else layer.scratch_per_thread
        memory = scratch((lag + tiling.points, stride), 1)
        expanded = Rows(memory[lag].address, itemsize * inputs, stride)
        products = Rows(memory.address, itemsize * outputs, stride)
        return lambda tiles: [
            tiling.expand(source, pads, expanded, tiles),
            *multiply(expanded, panels, products, Range(0, tiles.count), tile, plain),
            tiling.contract(products, offsets, result, tiles, epilogue),
        ]

    # Too few tiles for a block each, the threads share the calls of one.
    blocks = maximum((count + size // 2) // size, 1)
    is_enough = at_least(count, 12 * threads) * at_least(2 * blocks, threads) if threads > 1 else 1
    calls = []
    if not is_known_to_be(is_enough, 1):
        shared = block_maker(groups * (1 - is_enough), is_shared=True)
        calls += [call.only_if(1 - is_enough) for call in shared(Range(0, count))]
    if not is_known_to_be(is_enough, 0):
        blocks = minimum(round_up(blocks, threads), groups)
        block = block_maker(ceil_div(groups, blocks), is_shared=False)

        def edge(number: int) -> int:
            return minimum(groups * number // blocks * tile.rows, count)

        calls += for_each(blocks * is_enough, lambda n: block(Range(edge(n), edge(n + 1))))
    return calls
