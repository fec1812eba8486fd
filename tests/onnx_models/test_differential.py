"""Generated models: CpuRef against ONNX Runtime, and every other backend against CpuRef."""

import pytest

import armnn
from support.onnx_builder import assert_close, run_oracle, run_ours
from support.onnx_cases import FAMILIES, generate

SEEDS = range(12)
# Each new kernel costs a compile, so these take one case of the families that they most serve.
ACCELERATED = [name for name in armnn.Runtime().backends if name != "CpuRef"]
ACCELERATED_FAMILIES = """arithmetic convolution dynamic_product gathering image_network matmul pool
    qdq_convolution resize spelt_attention spelt_layer_norm transposed_convolution"""


@pytest.mark.parametrize("family", FAMILIES)
def test_cpuref_matches_onnx_runtime(family):
    for seed in SEEDS:
        model, feeds, steps = generate(family, seed)
        print("seed", seed)
        assert_close(run_ours(model, feeds)[0], run_oracle(model, feeds), steps)


@pytest.mark.parametrize("family", ACCELERATED_FAMILIES.split())
@pytest.mark.parametrize("backend", ACCELERATED)
def test_accelerated_backend_matches_cpuref(backend, family):
    for seed in SEEDS:
        model, feeds, _ = generate(family, seed)
        results, placement = run_ours(model, feeds, [backend, "CpuRef"])
        assert_close(results, run_ours(model, feeds)[0])
        if any(entry.backend == backend and entry.op != "Transpose" for entry in placement):
            return
    pytest.skip(f"{backend} declines every case")
