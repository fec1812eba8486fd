"""`install()` and `python -m armnn_adapters`, each in a process of its own."""

import subprocess
import sys

PROGRAM = """
import multiprocessing, sys
import neighbour

def owners():
    import onnxruntime
    from ai_edge_litert.interpreter import Interpreter
    from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
    import tflite_runtime.interpreter as tflite
    kinds = onnxruntime.InferenceSession, NoSuchFile, Interpreter, tflite.Interpreter
    return {kind.__module__.partition(".")[0] for kind in kinds}

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(owners(), pool.apply(owners), sys.argv[1:])
    sys.exit(3)
"""


def python(*arguments, cwd=None):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def test_a_program_and_its_workers_are_switched(tmp_path):
    (tmp_path / "neighbour.py").touch()
    (program := tmp_path / "program.py").write_text(PROGRAM)
    ended = python("-m", "armnn_adapters", program, "-m", "--help", "--", "x")
    expected = "{'armnn_adapters'} {'armnn_adapters'} ['-m', '--help', '--', 'x']\n"
    assert (ended.stdout, ended.returncode) == (expected, 3), ended.stderr


def test_a_module_is_switched(tmp_path):
    code = "import sys, onnxruntime; print(onnxruntime.get_build_info()[:5], sys.argv[1:])"
    (tmp_path / "tool.py").write_text(code)
    assert (
        python("-m", "armnn_adapters", "-m", "tool", "-x", cwd=tmp_path).stdout == "armnn ['-x']\n"
    )
    assert "no file 'tool'" in python("-m", "armnn_adapters", "tool", cwd=tmp_path).stderr
    for absent in ("absent", "absent.tool"):
        assert f"no module '{absent}'" in python("-m", "armnn_adapters", "-m", absent).stderr


def test_the_real_package_is_there_until_install_and_lends_its_tools_after():
    code = """
import armnn_adapters.onnxruntime as ours, armnn_adapters, onnxruntime as real
assert real.InferenceSession is not ours.InferenceSession
armnn_adapters.install()
armnn_adapters.install()
import onnxruntime, onnxruntime.datasets
assert onnxruntime.InferenceSession is ours.InferenceSession
assert onnxruntime.capi.onnxruntime_pybind11_state.Fail is ours.Fail
"""
    ended = python("-c", code)
    assert ended.returncode == 0, ended.stderr
    assert ended.stderr.count("imported onnxruntime keeps the real one") == 1
