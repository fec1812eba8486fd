"""Ways to run CpuAcc's kernels under watch: between guard pages, and on other CPUs."""

from support.cpuacc import blocks, floats, integers, selections  # noqa: F401 - They register their cases.
from support.cpuacc.sketch import CASES, CORE, assert_matches_reference, build

__all__ = ["CASES", "CORE", "assert_matches_reference", "build"]
