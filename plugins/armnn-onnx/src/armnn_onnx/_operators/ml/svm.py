"""Support vector machines, as libsvm defines them."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn.graph import Array, Tensor, refuse_if
from armnn.ops import ReduceKind, UnaryKind
from armnn_onnx._operators.context import Context, require_choice
from armnn_onnx._operators.ml import scores
from armnn_onnx._operators.ml.linear import linear_regressor
from armnn_onnx._operators.registry import translates

_SWEEPS = 8  # They are unrolled. libsvm allows 100, but a few meet its loose bound.


@translates("ai.onnx.ml::SVMRegressor")
def svm_regressor(
    net: Context,
    x: Tensor,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    n_supports: int = 0,
    one_class: int = 0,
    post_transform: str = "NONE",
    **kernel: Any,
) -> Tensor:
    features = _similarities(net, x, n_supports, **kernel) if n_supports else x
    y = linear_regressor(net, features, coefficients=coefficients, intercepts=rho[:1])
    y = net.where(net.less(0, y), net.constant(1, y.dtype), -1) if one_class else y
    return scores.transformed(net, y, post_transform)


@translates("ai.onnx.ml::SVMClassifier")
def svm_classifier(
    net: Context,
    x: Tensor,
    *,
    coefficients: Sequence[float],
    rho: Sequence[float],
    vectors_per_class: Sequence[int],
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    post_transform: str = "NONE",
    prob_a: Sequence[float] = (),
    prob_b: Sequence[float] = (),
    **kernel: Any,
) -> tuple[Tensor, Tensor]:
    """Each pair of classes has a score, which votes for the first if it is positive."""
    labels = scores.class_labels(classlabels_ints, classlabels_strings)
    classes, vectors = len(labels), sum(vectors_per_class)
    refuse_if(len(vectors_per_class) != classes or classes < 2, "each class must have its vectors")
    refuse_if(len(rho) != classes * (classes - 1) // 2, "each pair of classes must have its rho")
    duals = np.array(coefficients, np.float32).reshape(classes - 1, vectors)
    net.limits.check("tensor_bytes", 4 * len(rho) * max(vectors, classes), "the pairs of classes")
    # A pair weighs the vectors of its two classes. Each has a coefficient for every other class.
    first, second = np.array(list(itertools.combinations(range(classes), 2))).T
    owners = np.repeat(np.arange(classes), vectors_per_class)
    weights = duals[second - 1] * (owners == first[:, None])
    weights += duals[first] * (owners == second[:, None])
    similarities = _similarities(net, x, vectors, **kernel)
    y = net.add(net.fully_connected(similarities, weights), np.array(rho, np.float32))

    unit = np.eye(classes, dtype=np.float32)
    wins = net.cast(net.less(0, y), np.float32)
    # Each pair's second class starts with its vote, and a win moves that to the first.
    votes = net.add(net.matmul(wins, unit[first] - unit[second]), unit[second].sum(0))
    if prob_a:
        slope, offset = np.array([prob_a, prob_b], np.float32)
        logits = net.subtract(net.multiply(y, -slope), offset)  # Platt's scaling.
        odds = net.clamp(net.sigmoid(logits), 1e-7, 1 - 1e-7)
        y = _couple(net, odds, first, second)
    elif classes == 2:
        y = scores.with_opposite(net, y)
    return scores.best_label(net, votes, labels), scores.transformed(net, y, post_transform)


def _similarities(
    net: Context,
    x: Tensor,
    count: int,
    *,
    support_vectors: Sequence[float],
    kernel_type: str = "LINEAR",
    kernel_params: Sequence[float] = (0, 0, 0),
) -> Tensor:
    """The kernel function of each row and each of `count` support vectors."""
    require_choice("kernel_type", kernel_type, "LINEAR", "POLY", "RBF", "SIGMOID")
    gamma, offset, degree = kernel_params
    rows = scores.rows_of(net, x)
    vectors = net.constant(np.reshape(support_vectors, (count, -1)), np.float32)
    if kernel_type == "RBF":
        distances = net.cast(squared_distances(net, rows, vectors), np.float32)
        return net.unary(UnaryKind.EXP, net.multiply(distances, -gamma))
    products = net.fully_connected(rows, vectors)
    if kernel_type == "LINEAR":
        return products
    scaled = net.add(net.multiply(products, gamma), offset)
    return net.power(scaled, degree) if kernel_type == "POLY" else net.tanh(scaled)


def squared_distances(net: Context, a: Tensor, b: Tensor) -> Tensor:
    """Between the rows of `a` and `b`. In float64, since expanding the square cancels digits."""
    a, b = net.cast(a, np.float64), net.cast(b, np.float64)
    a_squares, b_squares = (net.sum(net.multiply(x, x), [1]) for x in (a, b))
    squares = net.add(net.unsqueeze(a_squares, 1), b_squares)
    products = net.matmul(a, net.transpose(b, (1, 0)))
    return net.maximum(net.subtract(squares, net.multiply(products, 2)), 0)


@translates("com.microsoft::CDist")
def distances(net: Context, a: Tensor, b: Tensor, *, metric: str = "sqeuclidean") -> Tensor:
    require_choice("metric", metric, "sqeuclidean", "euclidean")
    squares = squared_distances(net, a, b)
    return net.cast(net.sqrt(squares) if metric == "euclidean" else squares, a.dtype)


def _couple(net: Context, odds: Tensor, first: Array, second: Array) -> Tensor:
    """Each class's probability, from each pair's: the second method of Wu, Lin and Weng (2004).

    It minimises p'Qp by libsvm's sweeps, and stops each row where libsvm would.
    """
    rows, pairs = odds.shape
    classes = int(second[-1]) + 1
    # r[i, j] is the probability that class i beats class j, and 0 on the diagonal.
    choices = net.concat([odds, net.subtract(1, odds), net.zeros((rows, 1), odds.dtype)], 1)
    places = np.full((classes, classes), 2 * pairs)
    places[first, second] = np.arange(pairs)
    places[second, first] = np.arange(pairs) + pairs
    r = net.gather(choices, places, 1)
    r_transposed = net.gather(choices, places.T, 1)
    diagonal = net.sum(net.multiply(r_transposed, r_transposed), [2])
    unit = np.eye(classes, dtype=np.float32)
    q = net.subtract(net.multiply(net.unsqueeze(diagonal, 2), unit), net.multiply(r, r_transposed))

    def errors(p: Tensor) -> Tensor:
        q_p = net.sum(net.multiply(q, net.unsqueeze(p, 1)), [2])
        return net.subtract(net.sum(net.multiply(p, q_p), [1], keep_dims=True), q_p)

    p = net.full((rows, classes), 1 / classes, odds.dtype)
    for _ in range(_SWEEPS):
        worst = net.reduce(ReduceKind.MAX, net.absolute(errors(p)), [1], keep_dims=True)
        swept = p
        for index in range(classes):
            step = net.take(net.divide(errors(swept), diagonal), 1, index, index + 1)
            swept = net.divide(net.add(swept, net.multiply(step, unit[index])), net.add(step, 1))
        p = net.where(net.less(worst, 0.005 / classes), p, swept)
    return p
