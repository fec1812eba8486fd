"""Every kernel against CpuRef: here between guard pages, on the other x86 tiles, and on AArch64."""

import platform
import shutil

import pytest

from armnn_cpuacc.jit.target import targeting
from support.cpuacc import CASES, CORE, assert_matches_reference, build
from support.cpuacc.emulated import other_x86, run_on_aarch64
from support.cpuacc.guarded import run_guarded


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
