"""Fully connected layers that quantise their input at each run."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from armnn import ops
from armnn.fixed_point import quantization_of
from armnn.graph import Node, Operator, Tensor
from armnn_cpuacc.integer.kernels import dynamic
from armnn_cpuacc.integer.kernels.gemm import FloatForm
from armnn_cpuacc.integer.lowering.checks import declines_weights
from armnn_cpuacc.integer.lowering.products import POINTWISE, Product, as_image, usual_rows
from armnn_cpuacc.integer.weights import signed_totals
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers, replaced_by_fusion
from armnn_cpuacc.native.program import aligned_zeros

_PART_SIZE, _MOST_PARTS = 4096, 64


@attrs.frozen
class DynamicQuantize(Operator):
    """float32 -> uint8, and the two words of its scale and zero point."""

    def infer(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return Tensor(x.shape, np.uint8), Tensor((2,), np.int32)


@attrs.frozen
class DynamicProduct(Operator):
    """The rest of a `DynamicFullyConnected`, given the outputs of `DynamicQuantize`."""

    label = "DynamicFullyConnected"

    def infer(self, x: Tensor, scale: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
        return Tensor((*x.shape[:-1], weights.shape[0]), np.float32)


def _declines(node: Node) -> str:
    _, weights, bias = node.inputs
    return declines_weights(weights) or "its bias must be constant" * (not bias.is_constant)


replaced_by_fusion(ops.DynamicFullyConnected, declines=_declines)


@lowers(DynamicQuantize)
def _quantize(layer: Layer) -> Sequence[Call]:
    size = layer.inputs[0].size
    part_size = _PART_SIZE * -(-size // (_PART_SIZE * _MOST_PARTS))
    parts = -(-size // part_size)
    variant = dynamic.DynamicVariant(min(target().vector_bytes, 1 << (size.bit_length() - 1)))
    parameters = dynamic.DynamicParameters(
        layer.address(layer.inputs[0]),
        size,
        part_size,
        parts,
        layer.scratch((parts, dynamic.RANGE_BYTES), 1).address,
        *map(layer.address, layer.outputs),
    )
    kernels = dynamic.find_ranges, dynamic.quantize_parts
    return [each(variant, parameters, units=parts, cycles=size / 4) for each in kernels]


@lowers(DynamicProduct, finishes=True, strided=True)
def _product(layer: Layer) -> Sequence[Call]:
    x, scale, weights, bias = layer.inputs
    source, result, epilogue = as_image(layer.view(x)), as_image(layer.result), layer.epilogue()
    product = Product(layer, source, weights, POINTWISE)
    columns = product.panels.columns
    tables = aligned_zeros((*columns.shape[:2], 3, columns.shape[2]))
    tables.view(np.int32)[:, :, 0] = signed_totals(layer, weights).sum(0)[columns]
    tables[:, :, 1] = np.resize(quantization_of(weights).scales, bias.size)[columns]
    tables[:, :, 2] = bias.value[columns]
    rows = result.shape[1]
    stage = product.stage(
        x,
        FloatForm(epilogue.form),
        tables,
        usual_rows(rows),
        input_scale=layer.address(scale),
        operands=epilogue.table(),
    )
    return stage(Strip(source, result, range(rows)))
