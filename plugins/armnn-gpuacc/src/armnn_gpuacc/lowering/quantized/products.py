"""Convolutions and matrix products: exact sums of integer products, then a requantisation."""

from __future__ import annotations

import math

import attrs
import numpy as np

from armnn import fixed_point, ops
from armnn.fixed_point import Requantization
from armnn.graph import Array, Node, Shape, Tensor
from armnn_gpuacc.launch import Divisor, Launch, Target, Variants, computed, constant, packed
from armnn_gpuacc.lowering.products.gemm import Product
from armnn_gpuacc.lowering.products.stem import StemConvolution
from armnn_gpuacc.lowering.quantized.bytes import ByteProduct
from armnn_gpuacc.lowering.quantized.constants import (
    narrow_zero_point,
    requantizing,
    require_narrow,
)
from armnn_gpuacc.lowering.registry import decline_if, lowers, variants
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.lowering.window import Windowed, window_sizes
from armnn_gpuacc.operators import QuantizedBlock

_Convolution = ops.Conv2d | ops.Conv3d | ops.TransposeConv2d
_MOST_DEPTHWISE_TAPS = 2**14  # In a sum that cannot overflow an int.


def _as_convolution(node: Node) -> Node:
    """The shapes of a fully connected layer, as those of a pointwise convolution."""
    x, weights, bias = node.inputs
    (outputs, depth), rows = weights.shape, node.output.size // weights.shape[0]
    image, filters = Tensor((1, 1, rows, depth), x.dtype), Tensor((outputs, 1, 1, depth), np.int8)
    return Node(ops.Conv2d(), (image, filters, bias), (Tensor((1, 1, rows, outputs), x.dtype),))


@lowers(
    ops.Conv2d, ops.Conv3d, ops.TransposeConv2d, ops.FullyConnected, plain=False, quantized=True
)
def layer(op: _Convolution | ops.FullyConnected, node: Node, target: Target) -> Variants:
    x, weights, bias = node.inputs
    if x.dtype.kind == "f":
        return variants(attrs.evolve(node, inputs=(x, _real(weights), bias)), target)
    return _integer_layer(node, fixed_point.requantization(node), target)


@lowers(QuantizedBlock, plain=False, quantized=True)
def block(op: QuantizedBlock, node: Node, target: Target) -> Variants:
    return StemConvolution(byte_product(node, target), node.output).variants(target)


def byte_product(node: Node, target: Target) -> Product:
    """Of a `QuantizedBlock`, or of a node for which `is_byte_product` holds."""
    op = node.op
    product, addition = op.members(node) if isinstance(op, QuantizedBlock) else (node, None)
    sums = ByteProduct.of(product)
    if isinstance(op, QuantizedBlock) and op.planar:
        sums = attrs.evolve(sums, x=node.inputs[0], window=attrs.evolve(sums.window, planar=True))
    return sums.to_bytes(product, fixed_point.requantization(product), target, addition)


def is_byte_product(node: Node) -> bool:
    if not isinstance(node.op, ops.Conv2d | ops.FullyConnected) or _is_depthwise(node):
        return False
    x, weights, bias = node.inputs
    if not (x.quantization and node.output.dtype.itemsize == 1 and bias.is_constant):
        return False
    return ByteProduct.suits(x, weights, int(np.abs(bias.value.astype(np.float64)).max()))


def _is_depthwise(node: Node) -> bool:
    outputs, *window, channels = node.inputs[1].shape
    one_each = isinstance(node.op, ops.Conv2d) and node.op.groups == outputs > channels == 1
    return one_each and math.prod(window) <= _MOST_DEPTHWISE_TAPS


def _integer_layer(node: Node, requantization: Requantization, target: Target) -> Variants:
    if is_byte_product(node):
        direct = ByteProduct.of(node).to_bytes(node, requantization, target, None)
        return StemConvolution(direct, node.output).variants(target)
    return Variants.only(_by_output(node, requantization, target))


def _real(weights: Tensor) -> Tensor:
    decline_if(not weights.is_constant, "quantised weights for a float input must be constant")

    def dequantize(values: Array) -> Array:
        return fixed_point.dequantize(values, weights)

    return packed(f"real {weights.quantization}", weights.shape, np.float32, dequantize, weights)


def _by_output(node: Node, requantization: Requantization, target: Target) -> Launch:
    """The kernels in which a work-item makes one pixel, and shares nothing."""
    geometry = _as_convolution(node) if isinstance(node.op, ops.FullyConnected) else node
    op, (x, weights, bias), zero = geometry.op, node.inputs, narrow_zero_point(node.inputs[0])
    assert isinstance(op, Windowed)
    require_narrow(weights)
    outputs, *window, channels = geometry.inputs[1].shape
    zeros = np.broadcast_to(fixed_point.quantization_of(weights).zero_points, outputs)

    def kernel(name: str, **reads: Tensor) -> Kernel:
        reads, sizes = {"x": x, "bias": bias, **reads}, {"input_zero": zero}
        plain = Kernel(f"quantized/{name}", reads, {"out": node.output}, sizes)
        return requantizing(plain, requantization)

    def by_output(kernel: Kernel, width: int, **sizes: int | Divisor) -> Launch:
        every = {**kernel.sizes, **window_sizes(op, geometry, tuple(window), width), **sizes}
        kernel = attrs.evolve(kernel, sizes=every, headers=(*kernel.headers, "window.h"))
        return attrs.evolve(kernel, width=width).over(node.output.size // width, target)

    groups = getattr(op, "groups", 1)
    if _is_depthwise(node) and ByteProduct.suits(x, weights):
        depthwise = kernel("depthwise", weights=_by_tap(weights, zeros))
        return by_output(depthwise, 4 if outputs % 4 == 0 else 1)
    direct = kernel("direct", weights=weights, weight_zeros=constant(zeros, np.int32))
    defines = {**direct.defines, "TRANSPOSED": isinstance(op, ops.TransposeConv2d)}
    direct = attrs.evolve(direct, defines=defines)
    return by_output(direct, 1, group_outputs=Divisor(outputs // groups), group_channels=channels)


def _by_tap(weights: Tensor, zeros: Array) -> Tensor:
    def centre(values: Array) -> Array:
        return np.asarray(values.reshape(len(values), -1).T - zeros)

    shape = (weights.size // len(zeros), len(zeros))
    return packed(f"taps less {zeros.tolist()}", shape, np.int16, centre, weights)


@lowers(ops.MatMul, plain=False, quantized=True)
def matmul(op: ops.MatMul, node: Node, target: Target) -> Variants:
    (a, b), output = node.inputs, node.output
    require_narrow(b)
    requantization, (depth, columns) = fixed_point.requantization(node), b.shape[-2:]
    quantization = fixed_point.quantization_of(b)
    if b.is_constant and b.rank == 2:
        weights = packed("transposed matrix", (columns, depth), b.dtype, np.transpose, b)
        weights = attrs.evolve(weights, quantization=attrs.evolve(quantization, axis=0))
        inputs = (a, weights, constant(np.zeros(columns), np.int32))
        return _integer_layer(Node(ops.FullyConnected(), inputs, (output,)), requantization, target)

    def matrices(*shapes: Shape) -> Array:
        stacks = (np.arange(math.prod(shape)).reshape(shape) for shape in shapes)
        return np.stack(np.broadcast_arrays(*stacks), -1)

    reads = {
        "a": a,
        "b": b,
        "matrices": computed(np.int32, matrices, a.shape[:-2], b.shape[:-2]),
        "weight_zeros": computed(np.int32, np.broadcast_to, quantization.zero_points, columns),
    }
    sizes = {
        "items": output.size,
        "rows": Divisor(a.shape[-2]),
        "columns": Divisor(columns),
        "depth": depth,
        "input_zero": narrow_zero_point(a),
    }
    kernel = Kernel("quantized/matmul", reads, {"out": output}, sizes)
    return Variants.only(requantizing(kernel, requantization).over(output.size, target))
