"""Generated models: CpuRef against LiteRT, and every other backend against CpuRef.

`ARMNN_CASES=all` takes more seeds, and gives the other backends every family of cases.
"""

import os
import random

import pytest

import armnn_tflite
from support.litert import LiteRT, assert_agree
from support.loading import load, optimize, runtime
from support.tflite_cases import FAMILIES, Case

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
SEEDS = range(10 if THOROUGH else 2)
RUNS = 2  # The second shows whether state is kept.
ACCELERATED = [name for name in runtime().backends if name != "CpuRef"]
# Each new kernel costs a compile, so by default a backend gets the blocks and a sample.
BLOCKS = [name for name in FAMILIES if name.startswith("inverted_residual")]
SAMPLE = BLOCKS + random.Random(0).sample(sorted(FAMILIES.keys() - BLOCKS), 16)


@pytest.mark.parametrize("family", FAMILIES)
def test_cpuref_agrees_with_litert(family):
    for seed in SEEDS:
        case = Case(family, seed)
        content = bytes(case)
        assert_same_runs(case, load(content), LiteRT(content, case.kernels), seed)


@pytest.mark.parametrize("family", FAMILIES if THOROUGH else SAMPLE)
@pytest.mark.parametrize("backend", ACCELERATED)
def test_backend_agrees_with_cpuref(backend, family):
    took_part = False
    for seed in SEEDS[: 3 if THOROUGH else 1]:
        case = Case(family, seed)
        content = bytes(case)
        with runtime().load_network(optimize(content, [backend, "CpuRef"])) as session:
            assert_same_runs(case, session, load(content), seed)
            took_part |= any(entry.backend == backend for entry in session.placement)
    if not took_part:
        pytest.skip(f"{backend} declines every node")


def assert_same_runs(case, session, oracle, seed):
    for _ in range(RUNS):
        feeds = case.feeds()
        try:
            assert_agree(session.run(feeds), oracle.run(feeds), hybrid=case.is_hybrid)
        except AssertionError as error:
            error.add_note(f"seed {seed}")
            raise


def test_every_operator_has_a_case():
    covered = {kind for family in FAMILIES for kind in Case(family, 0).kinds}
    noise = "RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL"
    without_an_oracle = {"AveragePool3D", "MaxPool3D", *noise}  # See test_tflite_operators.py.
    assert set(armnn_tflite.supported_operators()) - covered == without_an_oracle
