"""Every kernel against CpuRef: here between guard pages, on the other x86 tiles, and on AArch64."""

import platform
import shutil

import numpy as np
import pytest

from armnn import InvalidArgumentError, ops
from armnn_cpuacc.jit.target import targeting
from support.cpuacc import CASES, CORE, assert_matches_reference, build
from support.cpuacc.emulated import NEON_DOTPROD, other_x86, run_on_aarch64
from support.cpuacc.guarded import run_guarded
from support.cpuacc.sketch import Sketch


@pytest.mark.parametrize("name", CASES)
def test_on_this_cpu(name):
    sketch = build(name)
    assert_matches_reference(sketch, run_guarded(sketch, sketch.feeds, threads=1))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")
@pytest.mark.parametrize("name", CORE)
def test_with_the_other_x86_vector_width(name):
    sketch = build(name)
    with targeting(other_x86()):
        assert_matches_reference(sketch, run_guarded(sketch, sketch.feeds, threads=1))


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="it needs qemu-user")
@pytest.mark.parametrize("name", CORE)
def test_on_aarch64(name):
    sketch = build(name)
    assert_matches_reference(sketch, run_on_aarch64(sketch, sketch.feeds))


@pytest.mark.skipif(not shutil.which("qemu-aarch64"), reason="it needs qemu-user")
@pytest.mark.parametrize(
    "name", ["integer_convolutions", "integer_depthwise_3x3", "block_products_in_integers"]
)
def test_on_aarch64_with_dot_products(name):
    sketch = build(name)
    assert_matches_reference(sketch, run_on_aarch64(sketch, sketch.feeds, NEON_DOTPROD))


def test_fast_math_moves_a_quantised_layer_by_at_most_one_step():
    sketch = build("integer_convolutions")
    exact, loose = (run_guarded(sketch, sketch.feeds, fast_math=each) for each in (False, True))
    for name, array in exact.items():
        np.testing.assert_allclose(loose[name].astype(int), array, rtol=0, atol=1)


@pytest.mark.parametrize("index", [5, -6, 2**40])
@pytest.mark.parametrize("op", [ops.Gather(), ops.GatherNd()])
def test_an_index_out_of_range_is_named_and_reads_nothing(op, index):
    sketch = Sketch()
    sketch.output("y", sketch.apply(op, sketch.x(5, 5), sketch.given([[1, index]])))
    with pytest.raises(InvalidArgumentError, match=f"index {index} is out of range for size 5"):
        run_guarded(sketch, sketch.feeds)
