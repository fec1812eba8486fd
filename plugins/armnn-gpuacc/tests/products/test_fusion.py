import numpy as np
import pytest

from armnn import ops
from armnn.ops import BinaryKind, UnaryKind

ADD, MUL = ops.Binary(BinaryKind.ADD), ops.Binary(BinaryKind.MUL)


def launches(bench, *outputs, **changes):
    return [node.op.label for node in bench.fused(*outputs, **changes).nodes]


def test_an_activation_and_a_residual_join_the_convolution(bench):
    x = bench.input(1, 5, 5, 8)
    y = bench.layer(ops.Conv2d(), x, 8, 1, 1)
    y = bench.apply(MUL, y, bench.apply(ops.Unary(UnaryKind.SIGMOID), y))
    y = bench.apply(ADD, bench.apply(MUL, y, bench.weights(8)), x)
    (node,) = bench.fused(y).nodes
    assert set(node.sources) == {each.name for each in bench.network.nodes}
    bench.check(y)


def test_a_result_with_another_reader_is_still_stored(bench):
    y = bench.layer(ops.Conv2d(), bench.input(1, 5, 5, 8), 8, 1, 1)
    assert launches(bench, y, bench.apply(ops.Clamp(), y)) == ["Conv2d", "Elementwise"]


def test_a_broadcast_that_an_epilogue_cannot_index_is_left_alone(bench):
    y = bench.layer(ops.Conv2d(), bench.input(2, 5, 5, 8), 8, 1, 1)
    assert launches(bench, bench.apply(MUL, y, bench.input(2, 1, 1, 8))) == ["Conv2d", "Mul"]


@pytest.mark.parametrize("kind", [UnaryKind.GELU, UnaryKind.SIGMOID])
def test_approximated_activations_hold_over_their_whole_range(bench, kind):
    x = bench.input(1000)
    bench.values[x][...] = [*np.linspace(-12, 12, 995), -1e30, -100, 100, np.inf, np.nan]
    y = bench.apply(ops.Unary(kind), x)
    np.testing.assert_allclose(bench.run(y), bench.reference(y), rtol=1e-5, atol=1e-7)


def test_a_long_chain_is_cut_into_a_few_kernels(bench):
    y = x = bench.input(3, 7)
    for _ in range(20):
        y = bench.apply(ADD, bench.apply(ops.Unary(UnaryKind.TANH), y), x)
    assert 1 < len(launches(bench, y)) < 5
    bench.check(y)


def test_repeated_squaring_does_not_explode(bench):
    y = bench.input(4)
    for _ in range(200):
        y = bench.apply(MUL, y, y)
    assert len(launches(bench, y)) <= 200


def test_a_first_layer_reads_channels_first_images_itself(bench, precision):
    x = bench.apply(ops.Transpose((0, 2, 3, 1)), bench.input(2, 3, 11, 9))
    y = bench.layer(ops.Conv2d((2, 2), "same", clamp=(0.0, 6.0)), x, 5, 3, 7)
    assert launches(bench, y) == ["Conv2d"]
    bench.check(y, precision)


@pytest.mark.parametrize("planar", [False, True])
def test_a_wide_first_layer_reads_patches_and_spreads_no_nan(bench, precision, planar):
    x = bench.input(2, 3, 9, 13) if planar else bench.input(2, 9, 13, 3)
    bench.values[x][0, 2, 2, 2] = np.nan
    image = bench.apply(ops.Transpose((0, 2, 3, 1)), x) if planar else x
    y = bench.layer(ops.Conv2d((2, 3), ((2, 1), (3, 0)), (1, 2)), image, 5, 5, 5)
    assert launches(bench, y, is_gpu=True) == ["RowPatches", "Conv2d"]
    bench.check(y, precision, is_gpu=True)


def test_a_depthwise_layer_joins_the_next_only_while_it_is_small(bench, precision):
    def separable(*shape):
        depthwise = ops.Conv2d((2, 1), "same", groups=shape[3], clamp=(0.0, 6.0))
        middle = bench.layer(depthwise, bench.input(*shape), shape[3], 3, 3)
        return bench.layer(ops.Conv2d(), middle, 24, 1, 1)

    small = separable(2, 9, 7, 136)
    assert launches(bench, small, is_gpu=True) == ["Conv2d"]
    bench.check(small, precision, is_gpu=True)
    assert launches(bench, separable(8, 56, 56, 136), is_gpu=True) == ["Conv2d", "Conv2d"]


def test_a_gate_for_each_image_joins_the_next_layer(bench, precision):
    x = bench.input(3, 5, 7, 40)
    y = bench.layer(ops.Conv2d(), bench.apply(MUL, bench.input(3, 1, 1, 40), x), 24, 1, 1)
    assert launches(bench, y) == ["Conv2d"]
    bench.check(y, precision)
    by_pixel = bench.layer(ops.Conv2d(), bench.apply(MUL, x, bench.input(3, 5, 7, 1)), 24, 1, 1)
    assert launches(bench, by_pixel) == ["Elementwise", "Conv2d"]


def silu(bench, x):
    return bench.apply(MUL, x, bench.apply(ops.Unary(UnaryKind.SIGMOID), x))


@pytest.mark.parametrize(
    ("image", "units", "outputs"),
    [((3, 5, 7, 40), 10, 40), ((1, 20, 20, 8), 1, 3), ((2, 1, 2, 520), 22, 300)],
)
@pytest.mark.parametrize("pooled", [False, True])
def test_a_squeeze_is_one_launch(bench, precision, image, units, outputs, pooled):
    mean = ops.Reduce(ops.ReduceKind.MEAN, (1, 2), keep_dims=True)
    pool = ops.Pool2d(ops.PoolKind.AVERAGE, image[1:3])
    y = bench.apply(pool if pooled else mean, bench.input(*image))
    y = silu(bench, bench.layer(ops.Conv2d(clamp=(-0.3, 6.0)), y, units, 1, 1))
    y = bench.apply(
        ADD, bench.layer(ops.Conv2d(), y, outputs, 1, 1), bench.input(image[0], 1, 1, outputs)
    )
    assert launches(bench, y, is_gpu=True) == ["Conv2d"]
    bench.check(y, precision, is_gpu=True)


@pytest.mark.parametrize(
    ("kind", "side", "units", "expected"),
    [
        ("MAX", 4, 8, ["ReduceMax", "Conv2d"]),
        ("MEAN", 200, 8, ["ReduceMean", "Conv2d"]),
        ("MEAN", 4, 5000, ["ReduceMean", "Conv2d", "Conv2d"]),
    ],
)
def test_a_squeeze_takes_only_a_mean_and_what_one_group_can(bench, kind, side, units, expected):
    y = bench.apply(ops.Reduce(ops.ReduceKind[kind], (1, 2), True), bench.input(1, side, side, 16))
    y = bench.layer(ops.Conv2d(), silu(bench, bench.layer(ops.Conv2d(), y, units, 1, 1)), 16, 1, 1)
    assert launches(bench, y, is_gpu=True) == expected


def test_self_attention_has_one_projection(bench):
    x = bench.input(2, 9, 8)
    projections = [bench.layer(ops.FullyConnected(), x, width) for width in (16, 16, 32)]
    y = bench.apply(ops.Attention(2, 0.3), *projections)
    assert launches(bench, y) == ["FullyConnected", "Attention"]
    bench.check(y)
