import numpy as np
import pytest

from armnn import ops
from armnn_gpuacc import lowering


@pytest.mark.parametrize(
    ("shape", "outputs"), [((1, 520), 40), ((2, 17, 8), 72), ((33, 16), 32), ((5, 7), 3)]
)
def test_fully_connected(bench, precision, shape, outputs):
    op = ops.FullyConnected(clamp=(-1.0, 1.0))
    bench.check(bench.layer(op, bench.input(*shape), outputs), precision)


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((9, 5), (5, 7)),
        ((2, 3, 35, 19), (19, 33)),
        ((2, 3, 4, 5), (2, 3, 5, 6)),
        ((2, 1, 4, 5), (3, 5, 6)),
        ((4, 5), (2, 5, 1)),
        ((3, 1, 1), (3, 1, 1)),
    ],
)
def test_matrix_product(bench, left, right, constant):
    b = bench.weights(*right) if constant else bench.input(*right)
    bench.check(bench.apply(ops.MatMul(), bench.input(*left), b))


@pytest.mark.parametrize(
    ("queries", "keys", "mask"),
    [(1, 1, (1, 1, 1, 1)), (33, 70, (2, 1, 1, 70)), (65, 64, (1, 3, 65, 64))],
)
def test_attention(bench, precision, queries, keys, mask):
    operands = [bench.input(2, queries, 48), bench.input(2, keys, 48), bench.input(2, keys, 96)]
    bias = bench.input(*mask)
    bench.values[bias][..., 1:40] = -np.inf
    y = bench.apply(ops.Attention(3, 0.25), *operands, bias)
    bench.check(y, precision, lambda names: {max(names), *(x for x in names if "tensor" in x)})


def test_attention_with_odd_heads_and_no_mask(bench):
    y = bench.apply(ops.Attention(2, 0.5), *(bench.input(1, 37, 6) for _ in range(3)))
    bench.check(y, choose=lambda names: [min(names)])


@pytest.mark.parametrize(
    ("op", "shapes", "reason"),
    [
        (ops.Attention(1, 1.0), [(1, 4, 256)] * 3, "heads are too large"),
        (ops.MatMul(), [(2, 1, 2, 3, 3), (2, 2, 2, 3, 3)], "broadcasts a batch axis"),
        (ops.MatMul(), [(3, 0), (0, 3)], "empty"),
        (ops.TransposeConv2d(), [(1, 2, 2, 1), (1, 2, 2, 1), (1,)], "must be constant"),
    ],
)
def test_what_is_declined_has_a_reason(bench, op, shapes, reason):
    bench.apply(op, *(bench.input(*shape) for shape in shapes))
    with pytest.raises(lowering.DeclinedError, match=reason):
        lowering.check(bench.network.nodes[-1], bench.target())
