"""Random numbers, drawn afresh in each run."""

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor
from armnn.network import integer, integers
from armnn_tflite._operators.lowering import lowers
from armnn_tflite._operators.step import Step


@lowers("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def noise(step: Step, shape: Tensor) -> Tensor:
    return _draw(step, integers(shape), normal=step.name == "RANDOM_STANDARD_NORMAL")


@lowers("MULTINOMIAL")
def multinomial(step: Step, logits: Tensor, count: Tensor) -> Tensor:
    """With Gumbel noise added, each logit is the largest as often as its softmax says."""
    batch, classes = logits.shape
    uniform = _draw(step, (batch, integer(count), classes), normal=False)
    exponential = step.unary(ops.UnaryKind.NEG, step.unary(ops.UnaryKind.LOG, uniform))
    scores = step.subtract(step.unsqueeze(logits, 1), step.unary(ops.UnaryKind.LOG, exponential))
    return step.cast(step.apply(ops.ArgReduce(-1, largest=True), scores), step.output.dtype)


def _draw(step: Step, shape: Sequence[int], *, normal: bool) -> Tensor:
    if any(vars(step.options).values()):
        raise UnsupportedError("its seed would give other numbers here; export it without one")
    return step.apply(ops.Random(shape, np.float32, normal))
