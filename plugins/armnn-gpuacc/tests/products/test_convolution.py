import numpy as np
import pytest

from armnn import ops
from armnn_gpuacc import lowering
from armnn_gpuacc.lowering.products import winograd
from support.gpuacc import is_thorough

RELU6 = (0.0, 6.0)


def conv(**options):
    return ops.Conv2d(**{"padding": "same", "clamp": RELU6, **options})


@pytest.mark.parametrize(
    ("image", "outputs"), [((1, 3, 4, 8), 8), ((2, 13, 10, 40), 136)], ids=["small", "large"]
)
def test_every_tile(bench, precision, image, outputs):
    def choose(names):
        if precision == "half" and not bench.target().ptx:
            return [min(names)]  # Half storage then changes only the loads, which all tiles share.
        return names if is_thorough() else sorted(names)[::3]

    y = bench.layer(conv(strides=(2, 1)), bench.input(*image), outputs, 3, 3)
    bench.check(y, precision, choose, is_gpu=True)


def test_every_tile_for_a_small_device_fits_it(bench):
    y = bench.layer(conv(), bench.input(1, 9, 9, 8), 8, 3, 3)
    small = bench.target(is_gpu=True, ptx=False, max_work_group_size=32, local_memory_bytes=2**14)
    ways = lowering.variants(bench.fused(y).nodes[0], small).ways
    assert {way()[0].local_size for way in ways.values()} == {(32,)}


@pytest.mark.parametrize(
    ("image", "outputs", "window", "options"),
    [
        ((1, 1, 1, 8), 8, (3, 3), {}),
        ((1, 4, 8, 16), 32, (3, 3), {}),
        ((1, 3, 11, 24), 40, (1, 5), {"strides": (1, 2)}),
        ((3, 9, 7, 8), 24, (3, 2), {"dilations": (2, 3)}),
        ((1, 8, 8, 8), 8, (2, 2), {"padding": ((3, 0), (0, 4)), "strides": (3, 2)}),
        ((2, 7, 7, 16), 8, (1, 1), {"strides": (2, 2)}),
        ((2, 5, 5, 24), 48, (3, 3), {"groups": 3}),
        ((2, 5, 7, 72), 24, (1, 1), {}),
        ((1, 6, 6, 16), 16, (1, 1), {"groups": 2}),
        ((2, 9, 9, 3), 5, (3, 3), {}),
        ((1, 6, 5, 6), 6, (2, 3), {"groups": 2}),
        ((1, 6, 5, 7), 1, (1, 1), {}),
    ],
)
def test_geometry(bench, precision, image, outputs, window, options):
    bench.check(bench.layer(conv(**options), bench.input(*image), outputs, *window), precision)


@pytest.mark.parametrize(("groups", "channels", "outputs"), [(8, 4, 4), (6, 8, 3), (2, 4, 8)])
def test_narrow_groups_share_a_tile(bench, precision, groups, channels, outputs):
    x = bench.input(2, 5, 6, groups * channels)
    y = bench.layer(conv(groups=groups), x, groups * outputs, 3, 3)
    bench.check(y, precision, is_gpu=True)
    problem = lowering.variants(bench.fused(y).nodes[0], bench.target(is_gpu=True)).problem
    assert int(problem.rpartition("x")[2]) > outputs


def test_weights_that_arrive_at_run_time(bench):
    operands = (bench.input(1, 6, 6, 3), bench.input(5, 3, 3, 3), bench.input(5))
    bench.check(bench.apply(conv(), *operands))


def test_nan_reaches_only_the_windows_that_hold_it(bench, precision):
    x = bench.input(1, 6, 6, 8)
    bench.values[x][0, 2, 3, 1] = np.nan
    bench.check(bench.layer(conv(), x, 8, 3, 3), precision)


@pytest.mark.parametrize("padding", ["same", ((0, 0), (0, 0)), ((2, 0), (0, 3))])
def test_winograd(bench, monkeypatch, padding):
    monkeypatch.setattr(winograd, "_THREE_LAUNCHES", 0)
    y = bench.layer(conv(padding=padding), bench.input(2, 6, 9, 8), 12, 3, 3)
    (name,) = bench.check(y, choose=lambda names: [max(names)], is_gpu=True)
    assert name.startswith("winograd")


@pytest.mark.parametrize("image", [(2, 16, 16, 64), (1, 19, 22, 100)])
def test_winograd_is_chosen_for_a_large_layer(bench, image):
    y = bench.layer(conv(), bench.input(*image), 120, 3, 3)
    y = bench.apply(ops.Binary(ops.BinaryKind.ADD), y, bench.input(*y.shape))
    (name,) = bench.check(y, is_gpu=True, compute_units=1)
    assert name.startswith("winograd")


@pytest.mark.parametrize(
    ("options", "window"),
    [
        ({"strides": (2, 2)}, (2, 2)),
        ({"strides": (2, 2), "crops": ((1, 0), (1, 1))}, (3, 4)),
        ({"strides": (3, 1), "crops": ((4, 1), (0, -2)), "dilations": (2, 2)}, (3, 2)),
        ({"strides": (3, 2), "crops": ((-1, -2), (0, 0)), "groups": 2}, (1, 3)),
    ],
)
def test_transposed(bench, options, window):
    op = ops.TransposeConv2d(**options)
    bench.check(bench.layer(op, bench.input(2, 5, 4, 8), 6, *window))


def test_every_depthwise_block(bench):
    y = bench.layer(conv(groups=12), bench.input(2, 9, 7, 12), 12, 3, 3)
    assert len(bench.check(y, choose=lambda names: [n for n in names if n.endswith("-64")])) == 5


@pytest.mark.parametrize(
    ("channels", "multiplier", "window", "options"),
    [
        (8, 1, (3, 3), {"strides": (2, 2)}),
        (8, 1, (3, 5), {"dilations": (2, 3)}),
        (3, 2, (2, 3), {"strides": (1, 2)}),
        (4, 1, (13, 12), {}),
    ],
)
def test_depthwise(bench, precision, channels, multiplier, window, options):
    op = conv(groups=channels, **options)
    y = bench.layer(op, bench.input(2, 11, 10, channels), channels * multiplier, *window)
    bench.check(y, precision, is_gpu=True)
