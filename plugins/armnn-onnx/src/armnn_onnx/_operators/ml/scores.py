"""What the classifiers and regressors share: rows in, and scores and labels out."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor, refuse_if
from armnn.ops import UnaryKind
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates


def rows_of(net: Context, x: Tensor, dtype: DTypeLike = np.float32) -> Tensor:
    """[N, features], of which a vector is one row."""
    refuse_if(x.rank not in (1, 2), f"{x} must have a row of features for each item")
    return net.cast(net.unsqueeze(x, 0) if x.rank == 1 else x, dtype)


def class_labels(numbers: Sequence[int], strings: Sequence[str]) -> Sequence[int]:
    if strings:
        raise UnsupportedError("its class labels are strings; train it on integer labels")
    refuse_if(not numbers, "it has no class labels")
    return numbers


def best_label(net: Context, scores: Tensor, labels: Sequence[int]) -> Tensor:
    return net.gather(net.constant(labels, np.int64), net.apply(ops.ArgReduce(), scores), 0)


def binary_label(net: Context, score: Tensor, threshold: float, labels: Sequence[int]) -> Tensor:
    """From the one score [N, 1] of the second class."""
    is_second = net.less(threshold, net.squeeze(score, 1))
    return net.where(is_second, net.constant(labels[-1], np.int64), labels[0])


def with_opposite(net: Context, score: Tensor) -> Tensor:
    """The scores of two classes, from that of the second."""
    return net.concat([net.unary(UnaryKind.NEG, score), score], 1)


def transformed(net: Context, scores: Tensor, post_transform: str) -> Tensor:
    transform = choose("post_transform", post_transform, _TRANSFORMS)
    return transform(net, scores)


def _softmax_of_nonzero(net: Context, scores: Tensor) -> Tensor:
    is_zero = net.less(net.absolute(scores), 1e-7)
    return net.softmax(net.where(is_zero, -math.inf, scores))


def _probit(net: Context, p: Tensor) -> Tensor:
    """By Winitzki's approximation of the inverse error function, as ONNX's reference has it."""
    a = 0.147
    x = net.subtract(net.multiply(p, 2), 1)
    logarithm = net.unary(UnaryKind.LOG, net.multiply(net.subtract(1, x), net.add(1, x)))
    term = net.add(net.multiply(logarithm, 0.5), 2 / (math.pi * a))
    root = net.sqrt(net.subtract(net.multiply(term, term), net.divide(logarithm, a)))
    magnitude = net.sqrt(net.multiply(net.subtract(root, term), 2))
    return net.multiply(net.unary(UnaryKind.SIGN, x), magnitude)


_TRANSFORMS: dict[str, Callable[[Context, Tensor], Tensor]] = {
    "NONE": lambda net, scores: scores,
    "SOFTMAX": Context.softmax,
    "LOGISTIC": Context.sigmoid,
    "SOFTMAX_ZERO": _softmax_of_nonzero,
    "PROBIT": _probit,
}
TRANSFORM_NAMES = tuple(_TRANSFORMS)  # In the order of their numbers in `TreeEnsemble`.


@translates("ai.onnx.ml::ZipMap")
def zip_map(
    net: Context,
    scores: Tensor,
    *,
    classlabels_int64s: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
) -> Tensor:
    """The scores stay a matrix. The labels of its columns go in the network's header."""
    rows, count = rows_of(net, scores), len(classlabels_int64s or classlabels_strings)
    refuse_if(rows.shape[1] != count, f"{scores} does not fit {count} labels")
    return rows
