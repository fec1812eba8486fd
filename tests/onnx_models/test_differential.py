"""Generated models: CpuRef against ONNX Runtime, and every other backend against CpuRef.

`ARMNN_CASES=all` takes more seeds, and gives the other backends every family of cases.
"""

import os

import pytest

from support.loading import runtime
from support.onnx_builder import assert_close, run_oracle, run_ours
from support.onnx_cases import FAMILIES, generate

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
SEEDS = range(60 if THOROUGH else 10)
ACCELERATED = [name for name in runtime().backends if name != "CpuRef"]
# Each new kernel costs a compile, so by default a backend gets one case of each of these.
SAMPLE = """arithmetic convolution dynamic_product gathering image_network matmul pool
    qdq_convolution resize spelt_attention spelt_layer_norm transposed_convolution"""


@pytest.mark.parametrize("family", FAMILIES)
def test_cpuref_matches_onnx_runtime(family):
    for seed in SEEDS:
        model, feeds, steps = generate(family, seed)
        print("seed", seed)
        assert_close(run_ours(model, feeds)[0], run_oracle(model, feeds), steps)


@pytest.mark.parametrize("family", FAMILIES if THOROUGH else SAMPLE.split())
@pytest.mark.parametrize("backend", ACCELERATED)
def test_accelerated_backend_matches_cpuref(backend, family):
    taken = 0
    for seed in SEEDS:
        model, feeds, _ = generate(family, seed)
        print("seed", seed)
        results, placement = run_ours(model, feeds, [backend, "CpuRef"])
        assert_close(results, run_ours(model, feeds)[0])
        taken += any(entry.backend == backend and entry.op != "Transpose" for entry in placement)
        if taken == (3 if THOROUGH else 1):
            return
    if not taken:
        pytest.skip(f"{backend} declines every case")
