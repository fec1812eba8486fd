"""Products and embeddings with narrow weights."""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Constant, Node, Operator, Tensor
from armnn.sizes import at_least, ceil_div, is_open, minimum
from armnn_cpuacc.blocks import dots, product
from armnn_cpuacc.blocks.layout import LONGEST_STEP, WORD, FloatFormat, Layout
from armnn_cpuacc.blocks.rows import EmbeddingParameters, EmbeddingVariant, pick_rows
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.indexing import out_of_range
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers, no_kernel
from armnn_cpuacc.native.program import CACHE_LINE, Address

_BAND_IN_L2 = 0.4  # The share of that cache for a band of staged rows.
_STREAMS = 4  # A single row reads this many vectors side by side, which keeps memory busier.
# The rows and vectors of a tile: for floats of 16 bits, for codes as floats, and in integers.
_HALF_TILES = {"avx512": (12, 2), "avx2": (6, 2), "neon": (8, 2)}
_CODE_TILES = {"avx512": (16, 1), "avx2": (8, 1), "neon": (8, 2)}
_INTEGER_TILES = {"avx512": (12, 1), "avx2": (5, 1), "neon": (8, 1)}

_narrowest: weakref.WeakKeyDictionary[Constant, FloatFormat] = weakref.WeakKeyDictionary()


@attrs.frozen
class HalfFullyConnected(Operator):
    """`FullyConnected`, on weights that 16 bits hold exactly."""

    clamp: ops.Bounds

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        return ops.FullyConnected().infer(x, weights, bias)


@attrs.frozen
class HalfGather(Operator):
    """indices, table -> those rows of a table that 16 bits hold exactly."""

    wraps: bool

    def infer(self, indices: Tensor, table: Tensor) -> Tensor:
        return ops.Gather().infer(table, indices)


def narrowest(floats: Tensor) -> FloatFormat:
    """Return the smallest way to store a float32 constant exactly."""
    while floats.origin and isinstance(floats.origin.op, ops.Transpose | ops.Reshape | ops.Cast):
        (source,) = floats.origin.inputs
        if source.dtype == np.float16:
            return FloatFormat.FLOAT16
        if source.dtype != np.float32:
            break
        floats = source
    assert floats.constant
    if floats.constant not in _narrowest:
        values = floats.value.reshape(-1)
        fitting = (real for real in FloatFormat if real.holds(values[:1024]) and real.holds(values))
        _narrowest[floats.constant] = next(fitting, FloatFormat.FLOAT32)
    return _narrowest[floats.constant]


def _coding(op: Operator) -> ops.BlockDequantize | None:
    if isinstance(op, ops.BlockGather):
        return op.table
    return op.weights if isinstance(op, ops.BlockFullyConnected) else None


def _declines(node: Node) -> str:
    coding, matrix = _coding(node.op), node.inputs[1:4]
    assert coding
    if node.output.dtype != np.float32:
        return no_kernel(node, node.output.dtype)
    if not all(each.is_constant for each in matrix):
        return "its weights must be constant"
    if matrix[0].shape[0] < target().lanes:
        return f"its weights must have at least {target().lanes} rows"
    if matrix[0].shape[2] % WORD or coding.block_size(matrix[0]) % 8:
        return "its blocks must be whole words, and a multiple of 8 weights"
    return "it takes a table of at most 16 levels" if len(coding.levels) > 16 else ""


def _packed(layer: Layer) -> tuple[Layout, Address]:
    """Pack the matrix that follows a layer's first input."""
    if (coding := _coding(layer.op)) is None:
        layout = Layout(narrowest(layer.inputs[1]))
        return layout, layer.packed(layout, layout.pack_floats, layer.inputs[1])
    codes, scales, zero_points = layer.inputs[1:4]
    real, size, zero_point = narrowest(scales), coding.block_size(codes), None
    if zero_points.rank == 0 and float(zero_points.value) in range(256):
        zero_point = int(zero_points.value)
    elif narrowest(zero_points) is not real:
        real = FloatFormat.FLOAT32
    step = math.gcd(size, LONGEST_STEP)
    layout = Layout(real, coding.bits, step, size // step, zero_point, coding.levels)
    return layout, layer.packed(layout, layout.pack_codes, codes, scales, zero_points)


@lowers(HalfFullyConnected, finishes=True, strided=True)
@lowers(ops.BlockFullyConnected, declines=_declines, finishes=True, strided=True)
def _product(layer: Layer) -> Sequence[Call]:
    rows = math.prod(layer.inputs[0].shape[:-1])
    layout, weights = _packed(layer)
    may_round = layout.is_coded and layer.op.may_round and not layout.levels
    in_integers = may_round and dots.can_multiply(layout.bits)
    calls = functools.partial(_in_tiles, layer, layout, weights, in_integers)
    float_tiles = _CODE_TILES if layout.is_coded else _HALF_TILES
    usual = (_INTEGER_TILES if in_integers else float_tiles)[target().isa]
    if not is_open(rows):
        return calls(rows, *((1, _STREAMS) if rows == 1 else usual))
    several, single = at_least(rows, 2), calls(1, 1, _STREAMS)
    return [
        *(call.only_if(several) for call in calls(rows, *usual)),
        *(call.only_if(minimum(rows, 1) - several) for call in single),
    ]


def _in_tiles(
    layer: Layer,
    layout: Layout,
    weights: Address,
    in_integers: bool,
    rows: int,
    height: int,
    width: int,
) -> list[Call]:
    cpu, x = target(), layer.inputs[0]
    depth, columns = x.shape[-1], layer.inputs[1].shape[0]
    vectors, blocks = ceil_div(columns, cpu.lanes), layout.blocks(depth)
    width, steps = min(width, vectors), blocks * layout.steps
    staging = product.RecordVariant(layout, in_integers, height, depth < steps * layout.step)

    tiles, tile_bytes = ceil_div(rows, height), steps * staging.step_bytes
    band_tiles = max(int(_BAND_IN_L2 * cpu.cache_bytes) // tile_bytes, 1)
    bands, panels = ceil_div(tiles, band_tiles), ceil_div(vectors, width)
    # A vector loaded from the last record may reach past it.
    staged = layer.scratch((tiles * tile_bytes + CACHE_LINE,), 1).address
    source, result, epilogue = layer.view(x).rows, layer.result.rows, layer.epilogue()
    stage = product.stage_rows(
        staging,
        product.RecordParameters(source.address, source.stride, rows, depth, steps, staged),
        units=tiles * height,
        cycles=tiles * height * steps * 20,
    )
    parameters = product.ProductParameters(
        rows=rows,
        columns=columns,
        vectors=vectors,
        panels=panels,
        band_rows=band_tiles * height,
        blocks=blocks,
        source=staged,
        weights=weights,
        bias=layer.address(layer.inputs[-1]),
        target=result.address,
        target_stride=result.stride,
        operands=epilogue.table(),
    )
    cycles = tiles * vectors * steps * (40 + height * (6 if in_integers else 16))
    variant = product.ProductVariant(staging, width, epilogue.form)
    return [stage, product.multiply(variant, parameters, units=bands * panels, cycles=cycles)]


@lowers(HalfGather)
@lowers(ops.BlockGather, declines=_declines)
def _gather(layer: Layer) -> Sequence[Call]:
    indices = layer.inputs[0]
    layout, weights = _packed(layer)
    rows, width = layer.inputs[1].shape[0], layer.outputs[0].shape[-1]
    parameters = EmbeddingParameters(
        indices=layer.address(indices),
        rows=rows,
        least_index=-rows if layer.op.wraps else 0,
        width=width,
        blocks=layout.blocks(width),
        weights=weights,
        target=layer.result.address,
        fault=out_of_range(layer, (rows,)),
    )
    variant = EmbeddingVariant(layout, indices.dtype.name)
    return [pick_rows(variant, parameters, units=indices.size, cycles=indices.size * width * 4)]
