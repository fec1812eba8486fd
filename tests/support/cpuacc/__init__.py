"""Ways to run CpuAcc's kernels under watch: between guard pages, and on other CPUs."""

from support.cpuacc import blocks, floats, integers, selections  # noqa: F401 - They register their cases.
from support.cpuacc.sketch import CASES, CORE, assert_matches_reference, build

# Between them, these use each kernel that takes halves.
IN_HALVES = [
    *("dense_rows_around_a_tile", "convolution_of_planes", "winograd_large_tiles"),
    *("inverted_residuals_in_strips", "transposed_convolutions", "layers_between_products"),
    "numbers_that_no_half_holds",
]
HALF_SHARE = 0.01  # Of an output's largest value, by which they may be off.

__all__ = ["CASES", "CORE", "HALF_SHARE", "IN_HALVES", "assert_matches_reference", "build"]
