"""Using block-quantised weights as they are stored, where a model first widens them."""

import numpy as np

from armnn import ops
from armnn.graph import Node, Rewriter, Tensor


def keep_blocks_packed(node: Node, rewriter: Rewriter) -> Tensor | None:
    op = node.op
    if isinstance(op, ops.Gather) and op.axis == 0:
        table, indices = node.inputs
        if stored := _stored(rewriter, table, transposed=False):
            dequantize, packed = stored
            return rewriter.apply(ops.BlockGather(dequantize, op.wraps), indices, *packed)
    if not isinstance(op, ops.MatMul | ops.FullyConnected):
        return None
    x, weights, *bias = node.inputs
    if not (stored := _stored(rewriter, weights, transposed=isinstance(op, ops.MatMul))):
        return None
    dequantize, packed = stored
    bias = bias or [rewriter.constant(np.zeros(node.output.shape[-1], x.dtype))]
    product = rewriter.apply(ops.BlockFullyConnected(dequantize), x, *packed, *bias)
    clamp = getattr(op, "clamp", ops.UNBOUNDED)
    return product if clamp == ops.UNBOUNDED else rewriter.apply(ops.Clamp(*clamp), product)


def _stored(
    rewriter: Rewriter, matrix: Tensor, transposed: bool
) -> tuple[ops.BlockDequantize, list[Tensor]] | None:
    """The operator and inputs that a constant float32 matrix, or its transpose, was folded from."""
    if matrix.dtype != np.float32:
        return None
    while matrix.rank == 2 and matrix.dtype.kind == "f" and (origin := matrix.origin):
        if isinstance(origin.op, ops.BlockDequantize) and not transposed:
            codes, *floats = origin.inputs
            widen = ops.Cast(np.float32)
            wide = (x if x.dtype == np.float32 else rewriter.apply(widen, x) for x in floats)
            return origin.op, [codes, *wide]
        if origin.op == ops.Transpose((1, 0)):
            transposed = not transposed
        elif not isinstance(origin.op, ops.Cast):
            return None
        matrix = origin.inputs[0]
    return None
