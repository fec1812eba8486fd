"""Small networks that reach the kernels which count, rank, scatter and suppress."""

import numpy as np

from armnn import ops
from armnn.graph import Quantization
from support.cpuacc.sketch import case


@case
def cumulative_sums(n):
    return [
        n.apply(ops.CumSum(), n.x(3, 70, dtype=np.int64)),
        n.apply(ops.CumSum(reverse=True), n.x(1, dtype=np.int64)),
        *(n.apply(ops.CumSum(1, True, reverse), n.x(2, 5, 37)) for reverse in (False, True)),
    ]


@case
def integer_reductions(n):
    return [
        *(n.apply(ops.Reduce(ops.ReduceKind.SUM, [1]), n.x(2, c, dtype="i8")) for c in (3, 8, 21)),
        n.apply(ops.Reduce(ops.ReduceKind.MIN, [0, 2]), n.x(2, 3, 2, 70, dtype=np.bool_)),
    ]


@case
def scatters(n):
    rows, places = n.given([[3], [-5], [3]]), n.given([[[0, 1], [2, 2], [0, -2]]])
    return [
        n.apply(ops.ScatterNd(), n.x(5, 37), rows, n.x(3, 37)),
        n.apply(ops.ScatterNd(ops.ScatterKind.ADD), n.x(3, 3), places, n.x(1, 3)),
    ]


@case
def scatters_of_columns(n):
    """The updates outgrow any cache, and their last block is short."""
    rows = n.given(n.random.integers(-50, 50, (3, 4801, 1)))
    updates = n.apply(ops.Transpose((1, 2, 0)), n.x(37, 3, 4801))
    return n.apply(ops.ScatterNd(ops.ScatterKind.ADD), n.x(50, 37), rows, updates)


@case
def non_zeros(n):
    masks = (
        n.x(3, 4, 7, dtype=np.bool_),
        *(n.given(np.full((1, 2, 3), each)) for each in (True, False)),
    )
    return [result for mask in masks for result in n.apply_many(ops.NonZero(), mask)]


@case(core=True)
def top_k_with_ties_and_nans(n):
    ties = n.random.integers(-9, 9, (3, 100)) * n.random.choice([-1.0, 1.0, np.nan], (3, 100))
    x = n.given(ties.astype(np.float32))
    chosen = *(ops.TopK(1, count) for count in (1, 45, 100)), ops.TopK(0, 2, largest=False)
    return [result for op in chosen for result in n.apply_many(op, x)]


@case
def suppressions(n):
    """Boxes on a coarse grid, so that some are flat or turned over, with few different scores."""
    boxes = n.random.integers(0, 9, (2, 70, 4)).astype(np.float32)
    scores = n.random.integers(0, 9, (2, 3, 70)).astype(np.float32)
    results = []
    for op in (ops.NonMaxSuppression(5, 0.1, 6), ops.NonMaxSuppression(99, 0.5)):
        results += n.apply_many(op, n.given(boxes), n.given(scores))
    for sigma in (0, 0.5):
        inputs = boxes[0] + [0, 0, 9, 9], scores[0, 0], 0.6, 0.5, sigma
        results += n.apply_many(ops.SoftSuppression(40), *(n.given(np.float32(x)) for x in inputs))
    return results


@case
def integers_divided_by_data(n):
    a, b = n.given(np.int32([[7], [-7], [-(2**31)]])), n.given(np.int32([2, -2, -1, 7]))
    return [n.binary(ops.BinaryKind(kind), a, b) for kind in ("div", "floor_div", "floor_mod")]


@case
def exact_sums_of_bytes(n):
    def weights(*shape):
        values = n.random.integers(0, 256, shape, np.uint8)
        return n.constant(values, quantization=Quantization(1, 121))

    x, zero = n.x(2, 5, 6, 20, dtype=np.uint8), n.given(np.uint8(77))
    return [
        n.apply(ops.IntegerProduct(ops.Conv2d(padding="same")), x, weights(19, 3, 3, 20), zero),
        n.apply(ops.IntegerProduct(ops.FullyConnected()), x, weights(19, 20), zero),
    ]


@case(core=True)
def integer_matrices(n):
    def centred(*shape):
        x = n.given(n.random.choice(np.uint8([0, 1, 254]), shape, p=[0.9, 0.05, 0.05]))
        return n.subtract(n.apply(ops.Cast(np.int32), x), 255)

    wrapping = (n.given(n.random.integers(2**40, size=shape)) for shape in ((2, 5, 3), (3, 9)))
    exact = (n.matmul(centred(2, 1, 5, depth), centred(3, depth, 70)) for depth in (258, 301))
    return [n.matmul(*wrapping), *exact]


@case
def clamps_and_powers_of_integers(n):
    x = n.given(np.int64([-(2**62) - 1, -7, 0, 3, 2**62 + 1]))
    cubes = n.binary(ops.BinaryKind.POW, x, 3)
    return [
        n.clamp(x, -5.5, np.inf),
        n.clamp(n.x(9, dtype=np.int8), -1000, 5),
        cubes,
        n.unary("sign", x),
    ]


@case
def means_of_bytes(n):
    def mean(axes):
        real = n.apply(ops.Dequantize(Quantization(0.03, 121)), n.x(2, 5, 15, 70, dtype=np.uint8))
        return n.mean(real, axes)

    return [mean((1, 2)), mean((2, 3))]
