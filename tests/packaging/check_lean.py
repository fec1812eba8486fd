"""With `armnn-pyarmnn` and `armnn-cli` alone, a model runs, and a command names what it lacks."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import onnx

assert not any(map(find_spec, ["pyarrow", "huggingface_hub", "pyopencl"]))

with tempfile.TemporaryDirectory() as scratch:

    def run(program, words):
        command = [Path(sys.executable).with_name(program), *words.split()]
        return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1,2] x) => (float[1,2] y) {y=Relu(x)}'
    onnx.save(onnx.parser.parse_model(text), Path(scratch, "model.onnx"))
    Path(scratch, "x.txt").write_text("-1 2")
    done = run("ExecuteNetwork", "-m model.onnx -c CpuAcc -d x.txt -w y.txt")
    assert done.returncode == 0, done.stderr
    assert list(map(float, Path(scratch, "y.txt").read_text().split()[1:])) == [0, 2]
    assert run("armnn", "run model.onnx --input x.txt").returncode == 0
    for words, remedy in [
        ("batch model.onnx . --output results", "pip install pyarrow"),
        ("inspect hf://owner/repository/model.onnx", "pip install huggingface-hub"),
    ]:
        done = run("armnn", words)
        assert done.returncode == 2 and remedy in done.stderr, done.stderr
