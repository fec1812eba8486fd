"""The installed product on four emulated Arm boards, each left to detect its own CPU."""

import os
import pickle
import subprocess
from pathlib import Path

import board
import numpy as np
import pytest

import armnn
from support.cpuacc import CORE, HALF_SHARE, IN_HALVES, assert_matches_reference, build, on_board

pytestmark = pytest.mark.skipif(bool(board.missing()), reason=board.missing())

_PRODUCTS = [
    "epilogues_of_every_spread",
    "integer_convolutions",
    "integer_depthwise_3x3",
    "block_products_in_integers",
]
# Only products differ from board to board, and the last two boards have the same kernels.
CASES = {"pi4": CORE, "pi5": _PRODUCTS, "phone": _PRODUCTS, "graviton3": _PRODUCTS[:2]}
FEATURES = {
    "pi4": "pi4 (neon), 256 KiB",
    "pi5": "pi5 (dotprod, fullfp16, lse, neon, rdm), 512 KiB",
    "phone": "phone or graviton3 (dotprod, fullfp16, i8mm, lse, neon, rdm), 512 KiB",
    "graviton3": "phone or graviton3 (dotprod, fullfp16, i8mm, lse, neon, rdm), 1024 KiB",
}


@pytest.fixture(scope="module")
def boards(tmp_path_factory):
    return board.Boards(tmp_path_factory.mktemp("boards"))


def run_on(boards, cpu, names, folder, **variables):
    """Return how the board describes its CPU, and the outputs of each case or model."""
    arguments = "-m", on_board.__name__, folder / "results", *names
    command = boards.python(cpu, *arguments, path=[Path(on_board.__file__).parents[2]])
    subprocess.run(command, check=True, env=os.environ | variables)
    return pickle.loads((folder / "results").read_bytes())


def compile_here(cpu, names):
    with board.compiling_for(cpu):
        for name in names:
            on_board.run(name)


@pytest.mark.parametrize("cpu", board.CPUS)
def test_a_board_finds_its_features_and_its_kernels_are_right(boards, cpu, tmp_path):
    compile_here(cpu, CASES[cpu])
    device, results = run_on(boards, cpu, CASES[cpu], tmp_path)
    assert device.startswith(f"target {FEATURES[cpu]}")
    for name in CASES[cpu]:
        assert_matches_reference(build(name), results[name])


@pytest.mark.parametrize("cpu", board.CPUS)
def test_a_real_model_has_the_same_bits_on_two_threads_of_a_board(boards, cpu, corpus, tmp_path):
    model = str(corpus / "kws_dscnn_int8.tflite")
    compile_here(cpu, [model])
    _, results = run_on(boards, cpu, [model], tmp_path)
    with armnn.load(model, ["CpuRef"]) as session:
        np.testing.assert_equal(results[model], dict(session.run(on_board.inputs_of(model))))


@pytest.mark.parametrize(("cpu", "cases"), [("pi5", IN_HALVES), ("pi4", IN_HALVES[:1])])
def test_fp16_arithmetic_is_used_where_the_cpu_has_it(boards, cpu, cases, tmp_path):
    names = [case + on_board.IN_HALVES for case in cases]
    compile_here(cpu, names)
    _, results = run_on(boards, cpu, names, tmp_path)
    for case, name in zip(cases, names, strict=True):
        assert_matches_reference(build(case), results[name], HALF_SHARE if cpu == "pi5" else 2e-5)
    first = results[names[0]]["y0"]
    assert np.array_equal(first, first.astype(np.float16)) == (cpu == "pi5")


def test_a_phone_without_sve_compiles_for_itself(boards, tmp_path):
    name, cache = "integer_rescaling_at_its_edges", str(tmp_path / "empty")
    _, results = run_on(boards, "phone", [name], tmp_path, ARMNN_CACHE_DIR=cache)
    assert_matches_reference(build(name), results[name])
