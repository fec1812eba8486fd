"""From a node to the kernel that computes it."""

from __future__ import annotations

import math
from typing import Protocol, cast, get_args

import attrs
import numpy as np

from armnn import ops
from armnn.backend import Phases
from armnn.graph import Array, Node, Shape, Tensor
from armnn.sizes import is_known_shape, is_known_to_be, maximum
from armnn_gpuacc.formulas import RESULT, Expression, added, clamped, substituted
from armnn_gpuacc.launch import Divisor, Target, Variants, computed, packed
from armnn_gpuacc.lowering.epilogue import Epilogue
from armnn_gpuacc.lowering.products.chain import ChainKernel
from armnn_gpuacc.lowering.products.depthwise import DepthwiseConvolution
from armnn_gpuacc.lowering.products.gemm import (
    Batch,
    BlockScaling,
    Columns,
    Depthwise,
    Normalization,
    Product,
    Rows,
)
from armnn_gpuacc.lowering.products.squeeze import Squeeze
from armnn_gpuacc.lowering.products.stem import StemConvolution
from armnn_gpuacc.lowering.products.window import FilterWindow
from armnn_gpuacc.lowering.products.winograd import Winograd
from armnn_gpuacc.lowering.registry import MOST_ELEMENTS, DeclinedError, decline_if, lowers
from armnn_gpuacc.lowering.row_moves import row_order
from armnn_gpuacc.operators import Block, Core, Fused

_NARROWEST_TILE = 16  # In columns.


class _Kernel(Protocol):
    def variants(self, target: Target) -> Variants: ...


@lowers(Fused, *get_args(Core))
def product(op: object, node: Node, target: Target) -> Variants:
    kernel, block = kernel_for(node, target), Block.of(node)
    if block and block.gapped:
        kernel = attrs.evolve(cast("Product", kernel), gapped=True)
    return kernel.variants(target)


def can_leave_gaps(node: Node, target: Target) -> bool:
    """Whether a block's kernel can write rows that do not follow each other."""
    kernel = kernel_for(node, target)
    return (
        len(node.outputs) == 1 and isinstance(kernel, Product) and is_known_to_be(kernel.stacked, 1)
    )


def _check_sizes(*sizes: int) -> None:
    decline_if(
        any(size > MOST_ELEMENTS for size in sizes), f"it spans more than {MOST_ELEMENTS} elements"
    )


def kernel_for(node: Node, target: Target) -> _Kernel:
    block = Block.of(node)
    if block is None:
        raise DeclinedError("its tensors must all be float32 or float16")
    if block.core is None:
        return ChainKernel(block.epilogue, node.output)
    match block.core:
        case ops.Conv2d() as op if block.hidden is not None:
            image, widening, _, narrowing, bias = block.operands
            hidden = substituted(block.hidden, {RESULT: added(RESULT, bias)})
            epilogue = _after_bias(block, op.clamp)
            return Squeeze(image, narrowing, hidden, widening, node.output, epilogue)
        case ops.Conv2d() as op:
            return _convolution(op, block, node.output, target)
        case ops.TransposeConv2d() as op:
            return _transposed_convolution(op, block, node.output, target)
        case ops.FullyConnected() | ops.BlockFullyConnected() as op:
            return _dense_layer(op, block, node, target)
        case ops.MatMul():
            return _matrix_product(block, node.output, target)


def _after_bias(block: Block, clamp: tuple[float, float], position: int = 2) -> Expression:
    biased = added(RESULT, block.operands[position])
    return substituted(block.epilogue, {RESULT: clamped(biased, *clamp)})


def _dense_layer(
    op: ops.FullyConnected | ops.BlockFullyConnected, block: Block, node: Node, target: Target
) -> Product:
    x, weights, *others = block.operands
    output, *moments = node.outputs
    order = computed(np.int32, row_order, block.moves) if block.moves else None
    norm = Normalization(block.norm, others[-1], *moments) if block.norm else None
    window = FilterWindow.of_matrix(math.prod(x.shape[:-1]), x.shape[-1])
    rows = Rows(x, window, x.shape[-1], order=order, norm=norm)
    if isinstance(op, ops.FullyConnected):
        columns, epilogue = Columns.of_weights(weights, 1, target), _after_bias(block, op.clamp)
    else:
        count, blocks, _ = weights.shape
        size = op.weights.block_size(weights)
        decline_if(size % 8, "its blocks must hold a multiple of 8 weights")
        _check_sizes(count * blocks * size)
        scaling = BlockScaling(op.weights, size, *others[:2])
        columns = Columns(weights, count, blocks * size, blocks=scaling)
        epilogue = _after_bias(block, ops.UNBOUNDED, position=-1)
    return Product(rows, columns, output, Epilogue.of(epilogue, output))


def check_window(window: FilterWindow) -> None:
    """The image must be small enough also with all the padding that a window can reach."""
    batch, height, width, channels = window.image_shape
    axes = (
        window.out_size,
        window.strides,
        window.filter_size,
        window.dilations,
        window.padding_before,
    )
    reach = [
        size * stride + taps * dilation + maximum(pad, -pad)
        for size, stride, taps, dilation, pad in zip(*axes, strict=True)
    ]
    _check_sizes(channels * (batch * height * width + reach[0] * width + reach[1]))


def is_unpadded(op: ops.Conv2d) -> bool:
    return all(is_known_shape(pair, (0, 0)) for pair in op.pads)


def is_pointwise(op: ops.Conv2d, weights: Tensor) -> bool:
    return (op.groups, op.strides, weights.shape[1:3]) == (1, (1, 1), (1, 1)) and is_unpadded(op)


def is_depthwise(op: ops.Conv2d, weights: Tensor) -> bool:
    return op.groups > 1 and weights.shape[3] == 1 and weights.is_constant


def _convolution(op: ops.Conv2d, block: Block, output: Tensor, target: Target) -> _Kernel:
    image, weights, _, *others = block.operands
    epilogue = _after_bias(block, op.clamp)
    if target.is_gpu and weights.is_constant and not is_depthwise(op, weights):
        op, weights = _with_wider_groups(op, weights)
    if block.depthwise:
        rows = _depthwise_rows(block.depthwise, image, *others, output=output)
    else:
        shape = tuple(image.shape[axis] for axis in ((0, 2, 3, 1) if block.planar else range(4)))
        window = attrs.evolve(
            FilterWindow.of(op, shape, weights.shape, output.shape), planar=block.planar
        )
        batch, gate = Batch(op.groups, weights.shape[3]), others[0] if block.gated else None
        rows = Rows(image, window, weights.shape[3], batch, gate=gate)
    check_window(rows.window)
    if is_depthwise(op, weights):
        return DepthwiseConvolution(image, weights, rows.window, output, epilogue)
    columns = Columns.of_weights(weights, op.groups, target)
    direct = Product(rows, columns, output, Epilogue.of(epilogue, output), op.groups)
    specialised = Winograd(direct, weights), StemConvolution(direct, output)
    return next((kernel for kernel in specialised if kernel.applies(target)), direct)


def _with_wider_groups(op: ops.Conv2d, weights: Tensor) -> tuple[ops.Conv2d, Tensor]:
    """Narrow groups fill a tile together, with zeros for the weights between them."""
    outputs, height, width, channels = weights.shape
    group_outputs = outputs // op.groups
    counts = range(1, _NARROWEST_TILE // group_outputs + 1)
    merged = max((count for count in counts if op.groups % count == 0), default=1)
    if merged == 1:
        return op, weights

    def spread(values: Array) -> Array:
        blocks = np.zeros((outputs, height, width, merged, channels), values.dtype)
        output = np.arange(outputs)
        blocks[output, :, :, output // group_outputs % merged] = values
        return blocks

    shape = (outputs, height, width, merged * channels)
    _check_sizes(math.prod(shape))
    wider = packed(f"{op.groups} groups by {merged}", shape, weights.dtype, spread, weights)
    return attrs.evolve(op, groups=op.groups // merged), wider


def _depthwise_rows(op: ops.Conv2d, image: Tensor, *operands: Tensor, output: Tensor) -> Rows:
    def pack(weights: Array, bias: Array) -> Array:
        return np.vstack([weights.reshape(len(weights), -1).T, bias])

    window, channels = (
        FilterWindow.of(op, image.shape, operands[0].shape, output.shape),
        image.shape[3],
    )
    taps = packed("taps and bias", (window.taps + 1, channels), np.float32, pack, *operands)
    return Rows(image, window, channels, depthwise=Depthwise(taps, op.clamp))


def _transposed_convolution(
    op: ops.TransposeConv2d, block: Block, output: Tensor, target: Target
) -> Product:
    image, weights, _ = block.operands
    decline_if(not weights.is_constant, "its weights must be constant")
    outputs, _, _, channels = weights.shape
    split = Phases.of(op, image.shape, weights.shape, output.shape)
    padding = tuple(before for before, _ in split.pads)
    window = FilterWindow(image.shape, split.cells, split.window, padding_before=padding)
    shape = (outputs * math.prod(op.strides), *split.window, channels)
    check_window(window)
    _check_sizes(math.prod(shape), window.pixels * shape[0])
    layout = f"filters by pixel {op.strides} {op.dilations} {op.groups}"
    filters = packed(layout, shape, weights.dtype, split.filters, weights)
    scatter: dict[str, int | Divisor] = {
        "group_channels": Divisor(outputs // op.groups),
        "block_height": op.strides[0],
        "block_width": Divisor(op.strides[1]),
        "crop_top": split.crops[0],
        "crop_left": split.crops[1],
        "image_height": output.shape[1],
        "image_width": output.shape[2],
    }
    rows = Rows(image, window, channels, Batch(op.groups, channels))
    columns = Columns.of_weights(filters, op.groups, target)
    epilogue = Epilogue.of(_after_bias(block, op.clamp), output)
    return Product(rows, columns, output, epilogue, op.groups, scatter=scatter)


def _matrix_product(block: Block, output: Tensor, target: Target) -> Product:
    a, b = block.operands
    epilogue = Epilogue.of(block.epilogue, output)
    depth, count = b.shape[-2:]
    matrices = math.prod(b.shape[:-2])
    if b.is_constant:
        shape = (matrices * count, depth)
        transposed = packed("transposed", shape, b.dtype, lambda x: x.swapaxes(-1, -2), b)
        columns = Columns.of_weights(transposed, matrices, target)
    else:
        columns = Columns(b, count, 1, depth_stride=count, batch=Batch(matrices, depth * count))
    if is_known_to_be(matrices, 1):
        rows = Rows(a, FilterWindow.of_matrix(math.prod(a.shape[:-1]), depth), depth)
        return Product(rows, columns, output, epilogue)
    stack, height = output.shape[:-2], a.shape[-2]
    rows = Rows(
        a, FilterWindow.of_matrix(height, depth), depth, _broadcast(a.shape, stack, height * depth)
    )
    columns = attrs.evolve(columns, batch=_broadcast(b.shape, stack, columns.batch.stride))
    return Product(rows, columns, output, epilogue, stacked=math.prod(stack))


def _broadcast(shape: Shape, stack: Shape, stride: int) -> Batch:
    """An operand's matrices, repeated to fill the output's leading dimensions."""
    own = (1,) * (len(stack) + 2 - len(shape)) + shape[:-2]
    if is_known_shape(own, stack):
        return Batch(math.prod(own), stride)
    axes = [axis for axis, size in enumerate(own) if not is_known_to_be(size, 1)]
    if not axes:
        return Batch()
    inner = slice(axes[0], axes[-1] + 1)
    decline_if(
        own[inner] != stack[inner], "it broadcasts a batch axis between two that it does not"
    )
    return Batch(math.prod(own), stride, repeats=math.prod(stack[inner.stop :]))
