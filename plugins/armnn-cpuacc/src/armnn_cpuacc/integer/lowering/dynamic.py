"""Layers with 8-bit weights that quantise their float32 input at each run."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.fixed_point import quantization_of
from armnn.graph import Array, Node, Operator, Tensor
from armnn.sizes import ceil_div, is_known_to_be, is_open
from armnn_cpuacc.integer.kernels import dynamic
from armnn_cpuacc.integer.kernels.dynamic import FloatForm, FloatWords, Scheme
from armnn_cpuacc.integer.kernels.widths import by_width
from armnn_cpuacc.integer.lowering.checks import declines_weights, needs_constant_bias
from armnn_cpuacc.integer.lowering.products import as_image, product_of
from armnn_cpuacc.integer.weights import signed_totals
from armnn_cpuacc.jit.kernel import Call, Range, kernel
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers, needs_float32, replaced_by_fusion
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.native.program import aligned_zeros

_PART_SIZE, _MOST_PARTS = 4096, 64


@attrs.frozen
class DynamicQuantize(Operator):
    """float32 -> uint8, and a scale and zero point for each index of the axes before the first."""

    scheme: Scheme
    first_axis: int

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        groups = math.prod(x.shape[: self.first_axis])
        return Tensor(x.shape, np.uint8), Tensor((groups, 2), np.int32)


@attrs.frozen
class DynamicProduct(Operator):
    """A float32 `layer` on the outputs of `DynamicQuantize`: bytes, weights, bias and scales."""

    layer: ops.Conv2d | ops.FullyConnected

    @property
    def label(self) -> str:
        return f"Dynamic{self.layer.label}"

    @property
    def clamp(self) -> ops.Bounds:
        return self.layer.clamp

    def infer(self, x: Tensor, weights: Tensor, bias: Tensor, scales: Tensor) -> Tensor:
        return self.layer.infer(*(Tensor(each.shape, np.float32) for each in (x, weights, bias)))


def declines_dynamic(weights: Tensor, bias: Tensor) -> str:
    return declines_weights(weights) or needs_constant_bias(bias)


def _declines_layer(node: Node) -> str:
    return declines_dynamic(*node.inputs[1:])


replaced_by_fusion(ops.DynamicFullyConnected, declines=_declines_layer)
replaced_by_fusion(ops.RoundToBytes, declines=needs_float32)


@lowers(DynamicQuantize)
def _quantize(layer: Layer) -> Sequence[Call]:
    (x,), groups = layer.inputs, layer.outputs[1].shape[0]
    size = math.prod(x.shape[layer.op.first_axis :])
    part_size = _PART_SIZE * ceil_div(size, _PART_SIZE * _MOST_PARTS)
    parts = ceil_div(size, part_size)
    parameters = dynamic.DynamicParameters(
        layer.address(x),
        size,
        part_size,
        parts,
        layer.scratch((groups * parts, dynamic.RANGE_BYTES), 1).address,
        layer.result.address,
        layer.address(layer.outputs[1]),
        ops.RoundToBytes.LEAST_RANGE,
    )

    def calls(each: kernel) -> list[Call]:
        def call(lanes: int) -> Call:
            variant = dynamic.DynamicVariant(lanes, layer.op.scheme)
            return each(variant, parameters, units=groups * parts, cycles=x.size // 4 + 40 * groups)

        return by_width(size, target().vector_bytes, call)

    return calls(dynamic.find_ranges) + calls(dynamic.quantize_parts)


@lowers(DynamicProduct, finishes=True, strided=True)
def _product(layer: Layer) -> Sequence[Call]:
    op, epilogue, scales = layer.op.layer, layer.epilogue(), layer.view(layer.inputs[3])
    source, result, is_dense = layer.view(layer.inputs[0]), layer.result, layer.inputs[1].rank == 2
    if is_dense:
        source, result = as_image(source), as_image(result)
    product = product_of(layer, op, source)
    form = FloatForm(epilogue.form, by_row=is_dense and not is_known_to_be(scales.shape[0], 1))
    tables, (images, height, width, _) = _tables(layer, product.columns), result.shape

    def calls(image: int) -> list[Call]:
        strip = Strip(source, result, Range(image * height, (image + 1) * height))
        words = FloatWords(scales[image].address, epilogue.table(image * height * width))
        return [product(strip, "uint8", words.scales + FLOAT, form, tables, words)]

    return for_each(images, calls, in_order=not is_open(images))


def _tables(layer: Layer, columns: Array) -> Array:
    _, weights, bias, _ = layer.inputs
    tables = aligned_zeros((*columns.shape[:2], 3, columns.shape[2]))
    tables.view(np.int32)[:, :, 0] = signed_totals(layer, weights).sum(0)[columns]
    tables[:, :, 1] = np.resize(quantization_of(weights).scales, bias.size)[columns]
    tables[:, :, 2] = bias.value[columns]
    return tables
