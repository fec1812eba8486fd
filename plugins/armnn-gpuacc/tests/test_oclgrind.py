"""The kernel tests on Oclgrind, a simulated device that reports stray accesses and races."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from support.gpuacc import boards

DRIVER = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")

pytestmark = pytest.mark.skipif(not DRIVER.exists(), reason="install Debian's oclgrind")

FAULTY = """
import pyopencl as cl
from armnn_gpuacc.device import Device

device = Device.open()
program = device.programs.build("kernel void f(global int *x) { x[0] = x[get_global_id(0)] + 1; }")
program.f(device.queue, (2,), None, cl.Buffer(device.context, cl.mem_flags.READ_WRITE, 4)).wait()
"""


def findings(folder, *arguments, **more):
    (folder / "oclgrind.icd").write_text(f"{DRIVER}\n")
    settings = {
        "OCL_ICD_VENDORS": str(folder),
        "ARMNN_GPUACC_DEVICE": "oclgrind",
        "ARMNN_CASES": "all",
        "OCLGRIND_DATA_RACES": "1",
        "OCLGRIND_MAX_ERRORS": "5",
        "PYTHONPATH": os.pathsep.join(sys.path),
        **more,
    }
    command = [sys.executable, *arguments]
    result = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stderr


def test_it_finds_planted_faults(tmp_path):
    report = findings(tmp_path, "-c", FAULTY)
    assert "Invalid read" in report
    assert "data race" in report


@pytest.mark.parametrize(
    "file",
    [
        "test_kernels.py",
        "products/test_convolution.py",
        "products/test_fusion.py",
        "products/test_matrices.py",
    ],
)
def test_it_finds_nothing_in_the_kernels(tmp_path, file):
    # It is a thousand times slower than PoCL. Halves change the products' loads, not their indices.
    quick = ["-k", "not large and not half"] if file.startswith("products") else []
    tests = Path(__file__).parent / file
    assert findings(tmp_path, "-m", "pytest", "--capture=no", tests, *quick) == ""


def test_it_finds_nothing_in_the_kernels_for_tensor_cores(tmp_path):
    arguments = "--capture=no", Path(__file__).with_name("test_tensor_cores.py"), "-k", "not large"
    assert findings(tmp_path, "-m", "pytest", *arguments, OCLGRIND_LOCAL_MEM_SIZE="49152") == ""


@pytest.mark.parametrize(
    ("board", "models"),
    [
        ("Mali-G52", ["kws_dscnn_int8", "anomaly_toycar_hybrid", "resnet8_cifar10_f32"]),
        ("Mali-G610", ["kws_dscnn_int8", "mnist_lstm_f32"]),
        ("Adreno-740", ["kws_dscnn_int8", "anomaly_toycar_int8", "mnist_lstm_f32"]),
    ],
)
def test_real_models_run_within_the_limits_of_a_board(tmp_path, corpus, board, models):
    files = (corpus / f"{model}.tflite" for model in models)
    limits = {**boards.environment(board), "OCLGRIND_DATA_RACES": "0"}
    assert findings(tmp_path, "-m", boards.__name__, board, *files, **limits) == ""
