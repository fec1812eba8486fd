"""The constants of the integer LSTM."""

import math
from typing import NamedTuple, cast

import numpy as np

from armnn import ops
from armnn.fixed_point._rescale import Rescale, quantization_of, scale_of
from armnn.graph import Array, Node, Tensor

GATE_BITS = 3  # The integer bits of a gate's sum. Its result has none.


class LstmConstants(NamedTuple):
    """The first four have a factor for each row. LiteRT works these out in float32."""

    weights: Rescale
    recurrent: Rescale
    peepholes: Rescale
    gains: Rescale
    least_variances: Array
    product: Rescale
    projection: Rescale
    cell_bits: int  # Its integer bits.
    cell_limits: tuple[int, int]
    hidden_limits: tuple[int, int]


def lstm_constants(node: Node) -> LstmConstants:
    op = cast(ops.QuantizedLstm, node.op)
    x, hidden, cell, weights, recurrent, _, peepholes, gains, projection, _ = node.inputs
    gate_scales = np.array(op.gate_scales, np.float32)[:, None]
    product = np.float32(op.product.scale)
    cell_power = round(math.log2(scale_of(cell)))

    def rows(tensor: Tensor) -> Array:
        scales = quantization_of(tensor).scales if tensor.size else 1
        return np.full(weights.shape[0], scales, np.float32).reshape(len(gate_scales), -1)

    def limits(clip: float, tensor: Tensor) -> tuple[int, int]:
        most = int(np.iinfo(tensor.dtype).max)
        steps = int(min(float(np.float32(clip) / scale_of(tensor)), most)) if clip < math.inf else 0
        return (-steps, steps) if steps > 0 else (-most - 1, most)

    return LstmConstants(
        weights=Rescale.of(rows(weights) * scale_of(x) / gate_scales),
        recurrent=Rescale.of(rows(recurrent) * scale_of(hidden) / gate_scales),
        peepholes=Rescale.of(rows(peepholes) * 2.0**cell_power / gate_scales),
        gains=Rescale.of(rows(gains) * 2.0 ** (15 - GATE_BITS)),
        least_variances=np.maximum((10_000 * rows(gains)[:, :1]).astype(np.int64), 1),
        product=Rescale.of(2.0**-30 / product),
        projection=Rescale.of(
            scale_of(projection) * product / scale_of(hidden) if projection.size else 1
        ),
        cell_bits=15 + cell_power,
        cell_limits=limits(op.cell_clip, cell),
        hidden_limits=limits(op.projection_clip, hidden),
    )
