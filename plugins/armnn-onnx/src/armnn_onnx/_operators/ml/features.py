"""Preparing features: scaling, filling in, encoding and joining."""

import math
from collections.abc import Sequence

import numpy as np

from armnn.errors import UnsupportedError
from armnn.graph import Array, Tensor, refuse_if
from armnn.ops import ReduceKind
from armnn_onnx._operators.context import Context, require_choice
from armnn_onnx._operators.lookup import find
from armnn_onnx._operators.registry import translates

_STRINGS = "it works on strings; encode them as integers in Python"


@translates("ai.onnx.ml::Scaler")
def scaler(
    net: Context, x: Tensor, *, offset: Sequence[float] = (0,), scale: Sequence[float] = (1,)
) -> Tensor:
    x = x if x.dtype == np.float64 else net.cast(x, np.float32)
    scaled = net.multiply(net.subtract(x, np.array(offset, x.dtype)), np.array(scale, x.dtype))
    return net.cast(scaled, np.float32)


@translates("ai.onnx.ml::Normalizer")
def normalizer(net: Context, x: Tensor, *, norm: str = "MAX") -> Tensor:
    require_choice("norm", norm, "MAX", "L1", "L2")
    x = net.cast(x, np.float32)
    if norm == "MAX":
        size = net.reduce(ReduceKind.MAX, x, [-1], keep_dims=True)
    elif norm == "L1":
        size = net.sum(net.absolute(x), [-1], keep_dims=True)
    else:
        size = net.sqrt(net.sum(net.multiply(x, x), [-1], keep_dims=True))
    return net.divide(x, net.where(net.equal(size, 0), 1, size))


@translates("ai.onnx.ml::Binarizer")
def binarizer(net: Context, x: Tensor, *, threshold: float = 0.0) -> Tensor:
    real = x if x.dtype.kind == "f" else net.cast(x, np.float64)
    return net.cast(net.less(threshold, real), x.dtype)


@translates("ai.onnx.ml::Imputer")
def imputer(
    net: Context,
    x: Tensor,
    *,
    imputed_value_floats: Sequence[float] = (),
    imputed_value_int64s: Sequence[int] = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    replaced = replaced_value_float if imputed_value_floats else replaced_value_int64
    is_missing = net.unequal(x, x) if math.isnan(replaced) else net.equal(x, replaced)
    imputed = np.array(imputed_value_floats or imputed_value_int64s, x.dtype)
    return net.where(is_missing, imputed, x)


@translates("ai.onnx.ml::FeatureVectorizer")
def feature_vectorizer(net: Context, *inputs: Tensor, inputdimensions: Sequence[int]) -> Tensor:
    """Each input is cut or padded to its dimension."""
    parts = []
    for x, width in zip(inputs, inputdimensions, strict=True):
        rows = net.cast(net.flatten(x, 1 if x.rank > 1 else 0), np.float32)
        parts.append(net.pad_or_crop(rows, [(0, 0), (0, width - rows.shape[1])]))
    return net.concat(parts, 1)


@translates("ai.onnx.ml::OneHotEncoder")
def one_hot_encoder(
    net: Context,
    x: Tensor,
    *,
    cats_int64s: Sequence[int] = (),
    cats_strings: Sequence[str] = (),
    zeros: int = 1,
) -> Tensor:
    if cats_strings:
        raise UnsupportedError(_STRINGS)
    categories = np.array(cats_int64s, np.int64)
    x = net.cast(x, np.int64)
    if not zeros:  # An unknown category is an error: its index is out of range.
        known = np.unique(categories)
        x = net.gather(net.constant(known), find(net, x, known), 0)
    return net.cast(net.equal(net.unsqueeze(x, -1), categories), np.float32)


@translates("ai.onnx.ml::LabelEncoder")
def label_encoder(
    net: Context,
    x: Tensor,
    *,
    keys_tensor: Array | None = None,
    keys_int64s: Sequence[int] = (),
    keys_floats: Sequence[float] = (),
    values_tensor: Array | None = None,
    values_int64s: Sequence[int] = (),
    values_floats: Sequence[float] = (),
    default_tensor: Array | None = None,
    default_int64: int = -1,
    default_float: float = -0.0,
    default_string: str = "",
) -> Tensor:
    listed_keys = keys_int64s or keys_floats
    keys = np.array(listed_keys if keys_tensor is None else keys_tensor, x.dtype)
    if values_tensor is not None:
        values = values_tensor
    elif values_int64s:
        values = np.array(values_int64s, np.int64)
    else:
        values = np.array(values_floats, np.float32)
    refuse_if(keys.shape != values.shape, "it must have one value for each key")
    default = default_float if values.dtype.kind == "f" else default_int64
    if default_tensor is not None:
        default = default_tensor.item()

    # A NaN key matches NaN, which the search cannot find, so it is looked for afterwards.
    is_nan = keys != keys
    known, firsts = np.unique(keys[~is_nan], return_index=True)
    table = net.constant(np.append(values[~is_nan][firsts], default), values.dtype)
    y = net.gather(table, find(net, x, known), 0)
    return net.where(net.unequal(x, x), values[is_nan][0], y) if is_nan.any() else y
