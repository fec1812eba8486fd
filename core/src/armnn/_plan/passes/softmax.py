"""Softmax and its logarithm, spelt out with a sum of exponentials."""

from armnn import ops
from armnn._plan.passes.matching import DIV, SUB, absorb_between, inputs_of, is_float
from armnn.graph import Node, Rewriter, Tensor
from armnn.ops import ReduceKind, UnaryKind

_EXP, _LOG = ops.Unary(UnaryKind.EXP), ops.Unary(UnaryKind.LOG)


def recognize_softmax(node: Node, rewriter: Rewriter) -> Tensor | None:
    if node.op not in (DIV, SUB) or not is_float(node):
        return None
    first, second = node.inputs
    totals = (second,) if node.op == DIV else inputs_of(rewriter, second, _LOG)
    total = rewriter.producer(totals[0]) if totals else None
    if total is None:
        return None
    match total.op:
        case ops.Reduce(ReduceKind.SUM, (axis,), keep_dims=True):
            (powers,) = total.inputs
        case _:
            return None
    logits = inputs_of(rewriter, powers, _EXP)
    if not logits or first is not (powers if node.op == DIV else logits[0]):
        return None
    # The operator subtracts the largest value itself.
    peak = ops.Reduce(ReduceKind.MAX, (axis,), keep_dims=True)
    shifted = inputs_of(rewriter, logits[0], SUB)
    if shifted and inputs_of(rewriter, shifted[1], peak) == shifted[:1]:
        logits = shifted[:1]
    absorb_between(rewriter, node, *logits)
    return rewriter.apply(ops.Softmax(axis, log=node.op == SUB), *logits)
