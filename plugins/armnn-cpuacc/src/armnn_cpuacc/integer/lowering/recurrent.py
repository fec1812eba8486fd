"""The integer LSTM: one product for all of its inputs, and then two calls for each step."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.fixed_point import GATE_BITS, Fractions, lstm_constants, quantization_of, zero_point_of
from armnn.graph import Array, Node
from armnn_cpuacc.integer.kernels.lstm import (
    CellParameters,
    CellVariant,
    rescale_table,
    update_cells,
)
from armnn_cpuacc.integer.lowering.checks import (
    declines_weights,
    explained,
    needs_bytes,
    needs_constant_bias,
)
from armnn_cpuacc.integer.lowering.products import as_image, dense_product
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.copy import copy
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Strip, lowers
from armnn_cpuacc.native.loops import for_each


@explained
def _declines(node: Node) -> str:
    x, hidden, _, weights, recurrent, bias, *extras = node.inputs
    if any(tensor.size for tensor in extras):
        return "its integer LSTM has no peepholes, normalisation or projection"
    if reason := needs_constant_bias(bias):
        return reason
    if any(any(quantization_of(matrix).zero_points) for matrix in (weights, recurrent)):
        return "its weights must be symmetric"
    lstm_constants(node)
    largest_bias = int(np.abs(bias.value, dtype=np.float64).max())
    return (
        needs_bytes(node, x, hidden)
        or declines_weights(weights, largest_bias)
        or declines_weights(recurrent)
    )


@functools.cache
def _table(function: str, integer_bits: int) -> Array:
    results: Array = getattr(Fractions(16), function)(np.arange(-(2**15), 2**15), integer_bits)
    return results.astype(np.int16)


@lowers(ops.QuantizedLstm, declines=_declines, used_inputs=6)
def _lstm(layer: Layer) -> Sequence[Call]:
    op, constants = layer.op, lstm_constants(layer.node)
    weights, recurrent, bias = layer.inputs[3:6]
    x, hidden, cell = map(layer.view, layer.inputs[:3])
    x_zero, hidden_zero = map(zero_point_of, layer.inputs[:2])
    sequence, last_hidden, last_cell = map(layer.view, layer.outputs)
    steps, batch, units = sequence.shape
    input_sums = layer.scratch((steps, batch, bias.size))
    recurrent_sums = layer.scratch((batch, bias.size))
    feed = dense_product(layer, weights, as_image(x)).sums("int8", x_zero, bias.value)
    recall = dense_product(layer, recurrent, as_image(hidden)).sums("int8", hidden_zero)
    parameters = CellParameters(
        units=units,
        input_sums=None,
        recurrent_sums=recurrent_sums.address,
        input_rescales=rescale_table(constants.weights),
        recurrent_rescales=rescale_table(constants.recurrent),
        product_rescale=rescale_table(constants.product),
        sigmoids=_table("sigmoid", GATE_BITS),
        tanhs=_table("tanh", GATE_BITS),
        cell_tanhs=_table("tanh", constants.cell_bits),
        update_shift=15 + constants.cell_bits,
        cell_low=constants.cell_limits[0],
        cell_high=constants.cell_limits[1],
        zero_point=op.product.zero_point,
        old_cell=None,
        cell=last_cell.address,
        hidden=None,
    )
    variant = CellVariant(len(op.gate_scales))

    def calls_at(time: int, hidden: View, cell: View) -> list[Call]:
        places = parameters._replace(
            input_sums=input_sums[time].address,
            old_cell=cell.address,
            hidden=sequence[time].address,
        )
        update = update_cells(variant, places, units=batch, cycles=40 * batch * units)
        return [*recall(Strip.whole(as_image(hidden), as_image(recurrent_sums))), update]

    return [
        *feed(Strip.whole(as_image(x), as_image(input_sums))),
        *calls_at(0, hidden, cell),
        *for_each(
            steps - 1, lambda last: calls_at(last + 1, sequence[last], last_cell), in_order=True
        ),
        *copy(sequence[steps - 1], last_hidden),
    ]
