"""Linear models."""

from collections.abc import Sequence

import numpy as np

from armnn.graph import Tensor, refuse_if
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.ml import scores
from armnn_onnx._operators.registry import translates


@translates("ai.onnx.ml::LinearRegressor")
def linear_regressor(
    net: Context,
    x: Tensor,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    post_transform: str = "NONE",
    targets: int = 1,
) -> Tensor:
    rows = scores.rows_of(net, x)
    misfit = targets < 1 or len(coefficients) != targets * rows.shape[1]
    refuse_if(misfit, f"{len(coefficients)} coefficients do not fit {x} and {targets} targets")
    weights = np.array(coefficients, np.float32).reshape(targets, -1)
    y = net.fully_connected(rows, weights)
    y = net.add(y, np.array(intercepts, np.float32)) if intercepts else y
    return scores.transformed(net, y, post_transform)


@translates("ai.onnx.ml::LinearClassifier")
def linear_classifier(
    net: Context,
    x: Tensor,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[str] = (),
    multi_class: int = 0,  # How it was trained.
    post_transform: str = "NONE",
) -> tuple[Tensor, Tensor]:
    labels = scores.class_labels(classlabels_ints, classlabels_strings)
    targets = len(intercepts or labels)
    y = linear_regressor(net, x, coefficients=coefficients, intercepts=intercepts, targets=targets)
    if targets > 1:
        return scores.best_label(net, y, labels), scores.transformed(net, y, post_transform)
    label = scores.binary_label(net, y, 0, labels if len(labels) == 2 else (0, 1))
    y = scores.with_opposite(net, y) if len(labels) == 2 else y
    return label, scores.transformed(net, y, post_transform)
