"""What narrow weights cost in memory, and what rounding their input does."""

import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, ops
from support.cpuacc import build


def test_weights_of_16_bits_stay_so_and_an_embedding_shares_them():
    with armnn.load(build("weights_of_16_bits"), ["CpuAcc"]) as session:
        assert session.memory.weights_bytes < 1.1 * 2 * (2 * 300 * 250)


def test_fast_math_rounds_the_input_of_a_block_product():
    sketch = build("block_product_in_floats_over_several_bands")
    exact, rounded = (
        armnn.load(sketch, ["CpuAcc"], fast_math=each).run(sketch.feeds)["y0"]
        for each in (False, True)
    )
    assert 1e-4 < np.abs(rounded - exact).max() / np.abs(exact).max() < 2e-2


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_rounding_hides_no_nan_or_infinity_and_takes_zeros(value):
    sketch = build("block_products_in_integers")
    sketch.feeds["x0"][3, 40], sketch.feeds["x0"][4] = value, 0
    finite = np.isfinite(armnn.load(sketch, ["CpuAcc"]).run(sketch.feeds)["y0"])
    assert not finite[3].any()
    assert np.delete(finite, 3, 0).all()


def test_a_row_outside_an_embedding_is_named():
    with pytest.raises(InvalidArgumentError, match="index 37 is out of range for size 37"):
        armnn.load(build("block_embedding_with_levels"), ["CpuAcc"]).run(np.array([0, 1, 37, 2]))


@pytest.mark.parametrize(("start", "named"), [(-1, -1), (7, 9), (2**31 - 1, 2**31 - 1)])
def test_a_position_outside_a_cache_is_named(start, named):
    network = armnn.Network()
    cache, new = network.constant(np.zeros((1, 2, 9, 16), np.float32)), np.ones((1, 3, 32), "f4")
    starts = network.input("starts", (1,), np.int32)
    network.output("y", network.apply(ops.CacheUpdate(), cache, network.constant(new), starts))
    with pytest.raises(InvalidArgumentError, match=f"position {named} is outside the cache"):
        armnn.load(network, ["CpuAcc"]).run(np.array([start], np.int32))
