"""When a 3 x 3 convolution gains from Winograd's method, and how its work is blocked."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.panels import Packing, Panels
from armnn_cpuacc.kernels.product import best_packing, multiply, tile_shape
from armnn_cpuacc.kernels.view import Rows
from armnn_cpuacc.kernels.winograd import Tiling, transform_filters
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.native.program import CACHE_LINE
from armnn_cpuacc.native.runner import in_parallel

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
    height, width = node.output.shape[1:3]
    vectors, lanes = Packing(outputs).vectors, target().lanes

    def cycles(tile: int) -> float:
        if tile:
            tiling = Tiling(tile, 1, height, width)
            rows, points = tiling.count, tiling.points
        else:
            rows, points = height * width, 9
        products = max(rows, 3) * points * inputs * vectors / 2
        fetching = FLOAT * points * inputs * outputs / _FETCHED_BYTES
        transforms = rows * points * (-(-inputs // lanes) + vectors) * _TRANSFORM_CYCLES
        return max(products, fetching) + 0.2 * fetching + (transforms if tile else 0)

    return min((0, 2, 4), key=cycles)


def lower(layer: Layer) -> Sequence[Call]:
    x, weights, bias = layer.inputs
    source, result, epilogue = layer.view(x), layer.result, layer.epilogue()
    inputs, outputs = source.shape[3], result.shape[3]
    tiling = Tiling(tile_for(layer.node), *result.shape[:3])

    packing = best_packing(inputs, outputs, run=inputs)

    def pack(array: Array) -> Array:
        return transform_filters(packing.pack(array.reshape(1, outputs, -1).mT)[0], tiling.tile)

    address = layer.packed(("winograd", tiling.tile), pack, weights)
    panels = Panels(address, inputs, packing, tiling.points)
    pads, offsets = [before for before, _ in layer.op.pads], layer.address(bias)

    # A block's points should stay in cache, but each block reads all the weights again.
    tile_bytes = FLOAT * tiling.points * max(inputs, outputs)
    size = max(int(target().cache_bytes * _CACHE_SHARE) // tile_bytes, _FEWEST_TILES)
    blocks = max(round(tiling.count / size), 1)
    shares_blocks = tiling.count < 12 * layer.threads or blocks < layer.threads / 2
    if not shares_blocks:
        blocks = -(-blocks // layer.threads) * layer.threads
    elif layer.threads > 1:
        blocks = -(-blocks // layer.threads)
    tile = tile_shape(min(tiling.count // tiling.batch, size), packing)
    groups = -(-tiling.count // tile[0])
    blocks = min(blocks, groups)
    edges = [min(groups * n // blocks * tile[0], tiling.count) for n in range(blocks + 1)]
    most = -(-groups // blocks) * tile[0]
    # An odd number of lines between points keeps them from sharing a set of the cache.
    stride = (-(-FLOAT * most * max(inputs, outputs) // CACHE_LINE) | 1) * CACHE_LINE
    # A lone thread takes the points in order, so each product can replace the inputs of the last.
    lag = tiling.points if shares_blocks and layer.threads > 1 else 1
    scratch = layer.scratch if shares_blocks else layer.scratch_per_thread
    memory = scratch((lag + tiling.points, stride), 1)
    expanded = Rows(memory[lag].address, FLOAT * inputs, stride)
    products = Rows(memory.address, FLOAT * outputs, stride)
    jobs = [
        [
            tiling.expand(source, pads, expanded, tiles),
            *multiply(expanded, panels, products, range(len(tiles)), tile),
            tiling.contract(products, offsets, result, tiles, epilogue),
        ]
        for tiles in itertools.starmap(range, itertools.pairwise(edges))
    ]
    return [*itertools.chain(*jobs)] if shares_blocks else [in_parallel(jobs)]
