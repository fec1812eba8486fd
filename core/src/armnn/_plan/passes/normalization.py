"""Layer and RMS normalisation, spelt out in means and arithmetic."""

from typing import NamedTuple

import numpy as np

from armnn import ops
from armnn._plan.passes.matching import (
    ADD,
    DIV,
    MUL,
    SUB,
    absorb_between,
    either_way,
    inputs_of,
    is_float,
    shifting,
)
from armnn.graph import Node, Rewriter, Tensor
from armnn.ops import BinaryKind, UnaryKind
from armnn.sizes import is_known_shape, is_open

_SQUARED_DIFFERENCE = ops.Binary(BinaryKind.SQUARED_DIFFERENCE)


class _Statistics(NamedTuple):
    x: Tensor
    mean: Tensor
    epsilon: float


def recognize_layer_norm(node: Node, rewriter: Rewriter) -> Tensor | None:
    if node.op not in (ADD, MUL, DIV) or not is_float(node):
        return None
    if node.op == ADD:
        return _as_scale_and_shift(node, rewriter)
    # (x - mean) / sqrt(variance + epsilon). The gain and the bias are folded in later.
    root = UnaryKind.SQRT if node.op == DIV else UnaryKind.RSQRT
    for centred, deviation in [node.inputs] if node.op == DIV else either_way(node.inputs):
        found = _statistics(rewriter, deviation, root)
        if found and inputs_of(rewriter, centred, SUB) == (found.x, found.mean):
            absorb_between(rewriter, node, found.x)
            return _normalized(rewriter, found.x, found.epsilon)
    return None


def recognize_rms_norm(node: Node, rewriter: Rewriter) -> Tensor | None:
    """`x / sqrt(mean(x * x) + epsilon)`, and then the gain that multiplies it."""
    if node.op not in (MUL, DIV) or not is_float(node):
        return None
    root = UnaryKind.SQRT if node.op == DIV else UnaryKind.RSQRT
    for x, other in [node.inputs] if node.op == DIV else either_way(node.inputs):
        if found := _mean_under_root(rewriter, other, root):
            squares, epsilon = found
            if inputs_of(rewriter, squares, MUL) == (x, x):
                absorb_between(rewriter, node, x)
                gain = rewriter.constant(np.ones(x.shape[-1], x.dtype))
                return rewriter.apply(ops.RmsNorm(epsilon), x, gain)
        norm = rewriter.sole_producer(x, ops.RmsNorm) if node.op == MUL else None
        if norm and other.is_constant and is_known_shape(other.shape, x.shape[-1:]):
            rewriter.absorb(norm)
            gain = rewriter.apply(MUL, norm.inputs[1], other)
            return rewriter.apply(norm.op, norm.inputs[0], gain)
    return None


def _as_scale_and_shift(node: Node, rewriter: Rewriter) -> Tensor | None:
    """TensorFlow's `x * scale + (bias - mean * scale)`, with `scale = gain * rsqrt(...)`."""
    for scaled, shift in either_way(node.inputs):
        if not (terms := inputs_of(rewriter, shift, SUB)):
            continue
        bias, scaled_mean = terms
        for x, scale in either_way(inputs_of(rewriter, scaled, MUL)):
            for inverse_deviation, gain in either_way(inputs_of(rewriter, scale, MUL)):
                found = _statistics(rewriter, inverse_deviation, UnaryKind.RSQRT)
                if not (found and found.x is x and gain.is_constant and bias.is_constant):
                    continue
                if set(inputs_of(rewriter, scaled_mean, MUL)) == {found.mean, scale}:
                    absorb_between(rewriter, node, x)
                    normal = _normalized(rewriter, x, found.epsilon)
                    return rewriter.apply(ADD, rewriter.apply(MUL, normal, gain), bias)
    return None


def _statistics(rewriter: Rewriter, deviation: Tensor, root: UnaryKind) -> _Statistics | None:
    """Those of x, if `deviation` is this root of x's variance plus epsilon."""
    if not (found := _mean_under_root(rewriter, deviation, root)):
        return None
    squares, epsilon = found
    operands = inputs_of(rewriter, squares, _SQUARED_DIFFERENCE)
    if len(factors := set(inputs_of(rewriter, squares, MUL))) == 1:
        operands = inputs_of(rewriter, factors.pop(), SUB)
    if operands and inputs_of(rewriter, operands[1], _row_mean(squares)) == operands[:1]:
        return _Statistics(operands[0], operands[1], epsilon)
    return None


def _mean_under_root(rewriter: Rewriter, y: Tensor, root: UnaryKind) -> tuple[Tensor, float] | None:
    """(x, epsilon), if `y` is this root of the mean of x's rows plus epsilon."""
    padded = inputs_of(rewriter, y, ops.Unary(root))
    if not (padded and (shifted := shifting(rewriter.producer(padded[0])))):
        return None
    mean, epsilon = shifted
    averaged = inputs_of(rewriter, mean, _row_mean(mean))
    # The operators have a gain for each column, so the number of those must be fixed.
    return (averaged[0], epsilon) if averaged and not is_open(averaged[0].shape[-1]) else None


def _row_mean(x: Tensor) -> ops.Reduce:
    return ops.Reduce(ops.ReduceKind.MEAN, (x.rank - 1,), keep_dims=True)


def _normalized(rewriter: Rewriter, x: Tensor, epsilon: float) -> Tensor:
    gain, bias = (rewriter.constant(np.full(x.shape[-1], value, x.dtype)) for value in (1, 0))
    return rewriter.apply(ops.LayerNorm(epsilon), x, gain, bias)
