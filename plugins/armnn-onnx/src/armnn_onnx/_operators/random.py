"""Noise, which generative models draw afresh in each run."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_onnx._dtypes import DType, numpy_dtype
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.indexing import gather_elements
from armnn_onnx._operators.registry import translates


def _noise(
    net: Context,
    normal: bool,
    x: Tensor | None,
    shape: Sequence[int],
    dtype: int,
    seed: float | None,
) -> Tensor:
    element: DType = x.dtype if x and not dtype else numpy_dtype(dtype or TensorProto.FLOAT)
    bits = None if seed is None else int(np.float32(seed).view(np.uint32))
    return net.apply(ops.Random(x.shape if x else shape, element, normal, bits))


@translates("RandomNormal", "RandomNormalLike")
def random_normal(
    net: Context,
    x: Tensor | None = None,
    *,
    dtype: int = 0,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
    shape: Sequence[int] = (),
) -> Tensor:
    return net.add(net.multiply(_noise(net, True, x, shape, dtype, seed), scale), mean)


@translates("RandomUniform", "RandomUniformLike")
def random_uniform(
    net: Context,
    x: Tensor | None = None,
    *,
    dtype: int = 0,
    high: float = 1.0,
    low: float = 0.0,
    seed: float | None = None,
    shape: Sequence[int] = (),
) -> Tensor:
    return net.add(net.multiply(_noise(net, False, x, shape, dtype, seed), high - low), low)


@translates("Multinomial")
def multinomial(
    net: Context,
    logits: Tensor,
    *,
    dtype: int = TensorProto.INT32,
    sample_size: int = 1,
    seed: float | None = None,
) -> Tensor:
    """A draw's class is the number of cumulative probabilities that it reaches."""
    refuse_if(logits.rank != 2, f"{logits} must have a row of classes for each item")
    batch, classes = logits.shape
    sums = net.apply(ops.CumSum(), net.softmax(net.cast(logits, np.float64)))
    draws = _noise(net, False, None, (batch, sample_size), TensorProto.DOUBLE, seed)
    draws = net.multiply(draws, net.take(sums, 1, -1, None))
    # A binary search, as there may be many samples of many classes.
    choice = net.zeros(draws.shape, np.int64)
    for level in reversed(range(int(classes - 1).bit_length())):
        further = net.minimum(net.add(choice, 2**level), classes - 1)
        reached = gather_elements(net, sums, net.subtract(further, 1), axis=1)
        choice = net.where(net.less(draws, reached), choice, further)
    return net.cast(choice, numpy_dtype(dtype))
