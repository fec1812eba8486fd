"""The fusions that only tensor cores get. test_oclgrind.py runs the small ones, imitating those."""

import numpy as np
import pytest

from armnn import Quantization, ops
from armnn_gpuacc.device import Device
from armnn_gpuacc.lowering.products import attention
from support.cpuacc.sketch import assert_matches_reference
from support.gpuacc import load, take_way
from support.gpuacc.cases import QuantizedSketch
from support.gpuacc.ptx import imitate_tensor_cores

MEAN = ops.Reduce(ops.ReduceKind.MEAN, (1, 2), keep_dims=True)
HALF_ERROR = 5e-3  # Of the largest output.


@pytest.fixture
def n(monkeypatch):
    if "Oclgrind" in Device.open().info.name:
        imitate_tensor_cores(monkeypatch)
    elif not Device.open().takes_ptx:
        pytest.skip("the device has no tensor cores")
    return QuantizedSketch()


def check(sketch, *outputs):
    """Compare with CpuRef, and return the operator of each step."""
    for number, tensor in enumerate(outputs):
        sketch.output(f"y{number}", tensor)
    with load(sketch, fp16=True, gpuacc={"memory_affinity": "buffer"}) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds), HALF_ERROR)
        return [event.op for event in session.profile(sketch.feeds)]


def large(*values):
    return pytest.param(*values, id=f"large {values}")


def channels_first(n, batch, height, width, channels):
    return n.transpose(n.x(batch, channels, height, width), (0, 2, 3, 1))


@pytest.mark.parametrize(
    ("image", "outputs", "size", "stride"),
    [
        ((1, 7, 35, 3), 8, (1, 3), 2),
        large((3, 45, 70, 1), 72, 3, 1),
        large((2, 70, 66, 3), 96, 4, 4),
        large((2, 37, 41, 4), 40, (7, 5), (1, 2)),
    ],
)
def test_a_first_layer_spreads_no_nan_and_takes_any_epilogue(n, image, outputs, size, stride):
    y = n.conv(n.x(*image), outputs, size, stride)
    n.feeds["x0"][0, 2, 2, 0] = np.nan
    assert check(n, n.add(n.unary("hard_swish", y), n.x(*y.shape))) == ["Conv2d"]


@pytest.mark.parametrize(
    ("image", "outputs", "size", "pool"),
    [
        ((1, 5, 35, 2), 8, 2, (3, 2, "same")),
        large((3, 75, 90, 3), 64, 7, (3, 2, ((1, 1), (1, 1)))),
        large((2, 50, 71, 3), 40, 3, (2, 2, "valid")),
        large((1, 50, 71, 3), 16, 3, (3, 1, "same")),
    ],
)
def test_a_maximum_pool_joins_the_first_layer(n, image, outputs, size, pool):
    window, stride, padding = pool
    y = n.conv(channels_first(n, *image), outputs, size, stride=2)
    n.feeds["x0"][0, 1, 2, 2] = np.nan
    pooled = n.max_pool(y, window, stride=stride, padding=padding)
    assert check(n, n.unary("abs", pooled)) == ["Conv2d", "Elementwise"]


@pytest.mark.parametrize(
    ("image", "outputs", "size", "rounding"),
    [
        ((1, 3, 5, 6), 8, 3, ops.Rounding.FLOAT),
        large((2, 3, 75, 90), 64, 7, ops.Rounding.FLOAT),
        large((2, 2, 40, 37), 40, 5, ops.Rounding.DOUBLE),
    ],
)
def test_a_first_layer_of_bytes_quantises_and_pools_to_the_bit(n, image, outputs, size, rounding):
    x = n.x(*image)
    n.feeds["x0"][0, 0, 0, :5] = np.nan, np.inf, -np.inf, 1 / 128, 3 / 128
    quantize = ops.Quantize(np.dtype(np.int8), Quantization(1 / 64, -9), ops.Rounding.FLOAT)
    stored = n.transpose(n.apply(quantize, x), (0, 2, 3, 1))
    op = ops.Conv2d((2, 2), "same", rounding=rounding)
    y = n.layer(op, stored, outputs, size, size, image[1])
    assert check(n, n.max_pool(y, 3, stride=2, padding="same")) == ["Conv2d"]


def test_a_large_first_layer_reads_bytes_as_they_are(n):
    y = n.layer(ops.Conv2d((2, 1), "same"), n.q(2, 37, 21, 3), 24, 3, 5, 3)
    assert check(n, y) == ["Conv2d"]


@pytest.mark.parametrize(
    ("dtype", "image"), [(np.int8, (1, 2, 3, 16)), large(np.uint8, (3, 30, 31, 64))]
)
def test_layers_whose_zero_is_the_least_byte_saturate_to_the_bit(n, dtype, image):
    def layer(x):
        weights = n.integers((image[3], 1, 1, image[3]), np.int8)
        weights = n.constant(weights, quantization=Quantization(0.004))
        bias = n.constant(np.arange(image[3]), np.int32)
        op = ops.Conv2d(rounding=ops.Rounding.FLOAT)
        return n.apply(op, x, weights, bias, quantization=rectified)

    rectified = Quantization(0.04, np.iinfo(dtype).min)
    x = n.q(*image, dtype=dtype)
    add = ops.Binary(ops.BinaryKind.ADD, rounding=ops.Rounding.FLOAT)
    total = n.apply(add, layer(layer(x)), x, quantization=rectified)
    assert check(n, total) == ["Conv2d", "Conv2d"]


EXPANSIONS = [
    ((1, 3, 9, 8), 34, 3, 1),
    large((2, 57, 45, 16), 64, 3, 2),
    large((3, 28, 28, 40), 120, 5, 1),
    large((2, 29, 32, 24), 72, 5, 2),
    large((40, 7, 7, 160), 960, 5, 1),
    large((70, 14, 14, 112), 200, (3, 5), (2, 1)),
]


def expanded(n, image, channels, size, stride):
    wide = n.unary("hard_swish", n.conv(n.x(*image), channels))
    return n.depthwise(wide, size, stride, clamp=(-0.5, 6.0))


@pytest.mark.parametrize(("image", "channels", "size", "stride"), EXPANSIONS[1:])
def test_a_pointwise_layer_joins_the_depthwise_one_after_it(n, image, channels, size, stride):
    y = expanded(n, image, channels, size, stride)
    n.feeds["x0"][0, 2, 2, 0] = np.nan
    assert check(n, y) == ["Conv2d"]


@pytest.mark.parametrize(("image", "channels", "size", "stride"), EXPANSIONS)
def test_an_expansion_averages_its_tiles(n, image, channels, size, stride):
    y = expanded(n, image, channels, size, stride)
    mean = n.apply(MEAN, y)
    assert check(n, y, mean) == ["Conv2d", "ReduceMean"][: 1 + (image[1] > 14)]


def test_a_large_open_batch_of_inverted_residuals_runs_in_halves(n):
    x = n.conv(n.transpose(n.input("x", (None, 3, 112, 112)), (0, 2, 3, 1)), 16, 3, stride=2)
    for stride in (2, 1):
        y = n.depthwise(n.relu(n.conv(x, 72)), 5, stride)
        mean = n.apply(MEAN, y)
        gate = n.unary("hard_sigmoid", n.conv(n.relu(n.conv(mean, 8)), 72), 0.2, 0.5)
        x = n.conv(n.multiply(y, gate), 40)
    n.output("y", n.apply(MEAN, x))
    with load(n, fp16=True) as session:
        for batch in (1, 5, 33, 25, 2, 70):
            n.feeds["x"] = n.random.standard_normal((batch, 3, 112, 112), np.float32)
            n.feeds["x"] *= np.arange(batch).reshape(-1, 1, 1, 1) % 7
            assert_matches_reference(n, session.run(n.feeds), HALF_ERROR)
        assert [event.op for event in session.profile(n.feeds)].count("Conv2d") == 2 * 7


@pytest.mark.parametrize(
    ("rank", "image", "channels"),
    [(0, (2, 1, 3, 8), 40), *(large(rank, (5, 9, 7, 8), 328) for rank in range(24))],
)
def test_a_gate_scales_halves_where_they_are_staged(monkeypatch, n, rank, image, channels):
    take_way(monkeypatch, rank)
    x = n.conv(n.x(*image), channels)
    gate = n.conv(n.x(image[0], 1, 1, 8), channels, clamp=(0.0, 1.0))
    assert check(n, n.conv(n.multiply(x, gate), 24)) == ["Conv2d"] * 3


@pytest.mark.parametrize(
    ("rank", "shape"), [(0, (2, 3, 8)), *(large(rank, (2, 75, 200)) for rank in range(24))]
)
@pytest.mark.parametrize(("norm", "factors"), [(ops.LayerNorm(), 2), (ops.RmsNorm(), 1)])
def test_a_norm_joins_the_layers_that_multiply_or_add_it(
    monkeypatch, n, rank, shape, norm, factors
):
    take_way(monkeypatch, rank)
    rows, width = n.random.standard_normal(shape, np.float32), shape[-1]
    rows[0, :3] = np.float32([[0], [3], [np.nan]])
    rows[1] += 2
    x = n.fully_connected(n.given(rows), np.eye(width, dtype=np.float32))
    normal = n.apply(norm, x, *(n.w(width) for _ in range(factors)))
    hidden = n.add(n.dense(normal, 24), n.dense(normal, 24))
    assert check(n, n.add(n.dense(hidden, width), normal)) == ["FullyConnected"] * 4


@pytest.mark.parametrize(
    ("tile", "queries", "key_size", "value_size"),
    [
        (attention.TensorTile(16, 1, 16), 3, 8, 24),
        *(large(x, 75, *sizes) for x in attention._TENSOR_TILES for sizes in ((24, 24), (72, 40))),
    ],
)
def test_heads_that_do_not_fill_a_fragment(monkeypatch, n, tile, queries, key_size, value_size):
    monkeypatch.setattr(attention, "_TENSOR_TILES", [tile])
    operands = (n.x(1, queries, 2 * size) for size in (key_size, key_size, value_size))
    y = n.apply(ops.Attention(2, 0.2), *operands)
    n.feeds["x1"][0, 0, key_size] = np.nan  # The first head must not read the second's.
    assert check(n, y) == ["Attention"]
