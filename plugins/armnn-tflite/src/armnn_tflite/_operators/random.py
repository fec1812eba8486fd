"""Random numbers, drawn afresh in each run."""

from collections.abc import Sequence

import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import Tensor
from armnn.network import integer, integers
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers


@lowers("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")
def noise(net: Context, shape: Tensor) -> Tensor:
    return _draw(net, integers(shape), normal=net.name == "RANDOM_STANDARD_NORMAL")


@lowers("MULTINOMIAL")
def multinomial(net: Context, logits: Tensor, count: Tensor) -> Tensor:
    """With Gumbel noise added, each logit is the largest as often as its softmax says."""
    batch, classes = logits.shape
    uniform = _draw(net, (batch, integer(count), classes), normal=False)
    exponential = net.unary(ops.UnaryKind.NEG, net.unary(ops.UnaryKind.LOG, uniform))
    scores = net.subtract(net.unsqueeze(logits, 1), net.unary(ops.UnaryKind.LOG, exponential))
    return net.cast(net.apply(ops.ArgReduce(-1, largest=True), scores), net.output.dtype)


def _draw(net: Context, shape: Sequence[int], *, normal: bool) -> Tensor:
    if any(vars(net.options).values()):
        raise UnsupportedError("its seed would give other numbers here; export it without one")
    return net.apply(ops.Random(shape, np.float32, normal))
