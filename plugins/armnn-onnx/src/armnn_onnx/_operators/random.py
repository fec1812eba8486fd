"""Noise, which generative models draw afresh in each run."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from armnn import ops
from armnn.graph import Tensor
from armnn_onnx._dtypes import DType, numpy_dtype
from armnn_onnx._operators.context import Context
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
