"""Determinants of small matrices, such as those of geometry and of normalising flows."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.registry import translates


@translates("Det")
def determinant(net: Context, x: Tensor) -> Tensor:
    """Gaussian elimination, which takes the largest of each column as its pivot."""
    refuse_if(x.rank < 2 or x.shape[-1] != x.shape[-2], f"{x} must hold square matrices")
    result = net.full((*x.shape[:-2], 1, 1), 1, x.dtype)
    for size in range(x.shape[-1], 0, -1):
        column = net.absolute(net.take(x, -1, 0, 1))
        chosen = net.apply(ops.ArgReduce(-2, keep_dims=True), column)
        is_chosen = net.equal(net.positions((size, 1), 0), chosen)
        pivot_row = net.sum(net.where(is_chosen, x, 0), [-2], keep_dims=True)
        pivot = net.take(pivot_row, -1, 0, 1)
        signed = net.where(net.equal(chosen, 0), pivot, net.multiply(pivot, -1))
        result = net.multiply(result, signed)
        others = net.take(net.where(is_chosen, net.take(x, -2, 0, 1), x), -2, 1, None)
        factors = net.divide(net.take(others, -1, 0, 1), net.where(net.equal(pivot, 0), 1, pivot))
        x = net.take(net.subtract(others, net.multiply(factors, pivot_row)), -1, 1, None)
    return net.reshape(result, result.shape[:-2])
