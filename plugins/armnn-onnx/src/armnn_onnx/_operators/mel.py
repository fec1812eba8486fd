"""The filters that turn a spectrum into mel bands."""

import numpy as np
from onnx import TensorProto

from armnn.graph import Tensor, refuse_if
from armnn.network import integer
from armnn_onnx._dtypes import numpy_dtype
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates


@translates("MelWeightMatrix")
def mel_weight_matrix(
    net: Context,
    num_mel_bins: Tensor,
    dft_length: Tensor,
    sample_rate: Tensor,
    lower_edge_hertz: Tensor,
    upper_edge_hertz: Tensor,
    *,
    output_datatype: int = TensorProto.FLOAT,
) -> Tensor:
    """[frequencies, bands]: triangles whose corners lie on whole frequency bins."""
    bands, length, rate = (int(integer(x)) for x in (num_mel_bins, dft_length, sample_rate))
    low, high = lower_edge_hertz.value.item(), upper_edge_hertz.value.item()
    is_valid = bands >= 0 and min(length, rate) > 0 and 0 <= low <= high <= rate / 2
    refuse_if(not is_valid, "the bands must lie between 0 and half the sample rate")
    net.limits.check("tensor_bytes", 8 * (length // 2 + 1) * (bands + 2), "the mel weights")
    mels = np.linspace(np.log1p(low / 700), np.log1p(high / 700), bands + 2, endpoint=False)
    corners = (length + 1) * 700 * np.expm1(mels) // rate
    left, centre, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1)[:, None]
    rising = 1 + (bins - centre) / np.maximum(centre - left, 1)
    falling = 1 - (bins - centre) / np.maximum(right - centre, 1)
    weights = np.maximum(np.minimum(rising, falling), 0)
    return net.constant(weights, numpy_dtype(output_datatype))
