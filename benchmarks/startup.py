"""Start-up time and resident memory, each in a fresh process, beside ONNX Runtime's."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import compiled
import engines
from report import DOCS, replace_section, table
from timing import cpu_name

from armnn.backend.config import available_cpus

_PROBE = Path(__file__).with_name("first_answer.py")
_REPEATS, _COLD_REPEATS = 9, 3


def measure(folder: Path, scratch: Path) -> str:
    ours, theirs = folder / "mobilenet_v2_224_f32.tflite", folder / "mobilenet_v2_f32.onnx"
    caches = [scratch / f"cache{number}" for number in range(_COLD_REPEATS)]
    cold = statistics.median(_python("ours", ours, cache)["seconds"] for cache in caches)
    program = compiled.build_program(ours, scratch)
    ways: dict[str, Callable[[], dict[str, float]]] = {
        "A C program on the compiled library": partial(
            compiled.first_answer, program, engines.sample_inputs(ours)
        ),
        "Python with `load_compiled`": partial(
            _python, "compiled", ours, caches[0], scratch / compiled.LIBRARY
        ),
        "`armnn.load`, with the kernels and the plan cached": partial(
            _python, "ours", ours, caches[0]
        ),
        "`armnn.load`, with only the kernels cached": partial(
            _python, "ours", ours, caches[0], ARMNN_PLAN_CACHE_BYTES="0"
        ),
        "peer": partial(_python, "onnxruntime", theirs, caches[0]),
    }
    rounds = [{name: way()["seconds"] for name, way in ways.items()} for _ in range(_REPEATS)]
    seconds = {name: statistics.median(each[name] for each in rounds) for name in ways}
    peer = seconds.pop("peer")
    seconds["`armnn.load`, with an empty cache"] = cold
    rows = [(f"{name} (s)", value, peer) for name, value in seconds.items()]

    large = folder / "resnet50.onnx"
    _python("ours", large, caches[0], ARMNN_PLAN_CACHE_BYTES="0")  # The next makes and stores it.
    mine, other = (_python(engine, large, caches[0]) for engine in ("ours", "onnxruntime"))
    rows.append(("Resident after ResNet-50's first run (MiB)", mine["VmRSS"], other["VmRSS"]))
    rows.append(("Peak resident until then (MiB)", mine["VmHWM"], other["VmHWM"]))
    cells = [[what, f"{a:.3g}", f"{b:.3g}", f"{a / b:.2f}"] for what, a, b in rows]
    machine = f"{cpu_name()}, {available_cpus()} cores; ONNX Runtime {version('onnxruntime')}."
    return f"{machine}\n\n{table(['', 'armnn', 'ONNX Runtime', 'Ratio'], cells)}"


def _python(
    engine: str, model: Path, cache: Path, *library: Path, **variables: str
) -> dict[str, float]:
    command = [sys.executable, str(_PROBE), engine, str(model), *map(str, library)]
    # Both sides keep their bytecode, as they do after an install with pip.
    variables |= {"ARMNN_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE) as process:
        assert process.stdout
        answer = process.stdout.readline()
        return {"seconds": time.perf_counter() - start, **json.loads(answer)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the corpus")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print(text := measure(args.folder, Path(scratch)))
    if args.write:
        replace_section(DOCS / "performance.md", "startup", text)


if __name__ == "__main__":
    main()
