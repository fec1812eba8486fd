"""Every kernel against CpuRef, between guard pages: with all that this CPU has, and with AVX2."""

import attrs
import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, ops
from armnn_cpuacc.fusion.halves import has_half_arithmetic
from armnn_cpuacc.jit.target import TARGETS, target, targeting
from support.cpuacc import CASES, CORE, HALF_SHARE, IN_HALVES, assert_matches_reference, build
from support.cpuacc.guarded import Guarded, load_on, run_guarded
from support.cpuacc.sketch import Sketch


def has_more_than_avx2():
    return target().isa == "avx512" or target().has("avxvnni")


@pytest.mark.parametrize("name", CASES)
def test_on_this_cpu(name):
    sketch = build(name)
    assert_matches_reference(sketch, run_guarded(sketch, sketch.feeds, threads=1))


@pytest.mark.skipif(not has_more_than_avx2(), reason="it needs an x86 CPU with more than AVX2")
@pytest.mark.parametrize("name", CORE)
def test_held_to_avx2(name):
    sketch = build(name)
    with targeting(attrs.evolve(TARGETS["x86-64-v3"], triple=target().triple)):
        assert_matches_reference(sketch, run_guarded(sketch, sketch.feeds, threads=1))


@pytest.mark.skipif(not has_half_arithmetic(), reason="this CPU has no arithmetic on halves")
@pytest.mark.parametrize("name", IN_HALVES)
def test_in_halves_on_this_cpu(name):
    sketch = build(name)
    with load_on(Guarded, sketch, backend_options={"fp16_arithmetic": True}) as session:
        assert_matches_reference(sketch, session.run(sketch.feeds), HALF_SHARE)


def test_fp16_arithmetic_takes_no_text():
    options = {"CpuAcc": {"fp16_arithmetic": "no"}}
    with pytest.raises(InvalidArgumentError, match="fp16_arithmetic is True or False, not 'no'"):
        armnn.load(build("dense_depths"), ["CpuAcc"], backend_options=options)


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
