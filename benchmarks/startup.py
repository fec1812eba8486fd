"""Start-up time and resident memory, each in a fresh process."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from report import table

_PROBE = Path(__file__).with_name("first_answer.py")
_REPEATS = 7


def measure(folder: Path) -> str:
    ours, theirs = folder / "mobilenet_v2_224_f32.tflite", folder / "mobilenet_v2_f32.onnx"
    large = folder / "resnet50.onnx"
    with tempfile.TemporaryDirectory() as cache:
        cold = _first_answer("ours", ours, cache)["seconds"]
        pairs = [
            (_first_answer("ours", ours, cache), _first_answer("onnxruntime", theirs, cache))
            for _ in range(_REPEATS)
        ]
        warm, peer = (
            statistics.median(run["seconds"] for run in side) for side in zip(*pairs, strict=True)
        )
        _first_answer("ours", large, cache)
        mine, other = (_first_answer(engine, large, cache) for engine in ("ours", "onnxruntime"))
    rows = [
        ("Start to MobileNetV2's first answer, warm cache (s)", warm, peer, "3"),
        ("The same with an empty cache (s)", cold, peer, "100"),
        ("Resident after ResNet-50's first run (MiB)", mine["VmRSS"], other["VmRSS"], "1.25"),
        ("Peak resident until then (MiB)", mine["VmHWM"], other["VmHWM"], ""),
    ]
    return table(
        ["", "armnn", "ONNX Runtime", "Ratio", "Target"],
        [[what, f"{a:.3g}", f"{b:.3g}", f"{a / b:.2f}", target] for what, a, b, target in rows],
    )


def _first_answer(engine: str, model: Path, cache: str) -> dict[str, float]:
    command = [sys.executable, str(_PROBE), engine, str(model)]
    start = time.perf_counter()
    # Both sides keep their bytecode, as they do after an install with pip.
    environment = {**os.environ, "ARMNN_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = process.stdout.readline()
        return {"seconds": time.perf_counter() - start, **json.loads(answer)}
