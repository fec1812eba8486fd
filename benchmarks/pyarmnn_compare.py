"""One PyArmNN program, unchanged, on Debian's python3-pyarmnn and on ours.

    python benchmarks/pyarmnn_compare.py CORPUS [MODEL...] [--write]

CORPUS holds each NAME.tflite with its NAME.inputs.npz. `--write` updates docs/guides/move.md.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from report import DOCS, replace_section, table
from timing import cpu_name

PROGRAM = Path(__file__).with_name("pyarmnn_program.py")
MODELS = "resnet8_cifar10_f32", "vww_96_f32", "vww_96_int8", "mobilenet_v1_075_192_uint8"
ENGINES = {
    "Arm NN, CpuRef": ("/usr/bin/python3", "CpuRef"),
    "Ours, CpuRef": (sys.executable, "CpuRef"),
    "Ours, CpuAcc": (sys.executable, "CpuAcc", "CpuRef"),
}
ROUNDS, RUNS_IN_A_ROW = 5, 3  # Another process has the core in between, and leaves its caches cold.


class Program:
    def __init__(self, cleanup: ExitStack, model: Path, python: str, *backends: str) -> None:
        command = [python, "-E", str(PROGRAM), str(model), *backends]
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        cleanup.enter_context(process)
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout
        line = next((line for line in self._answers if line.startswith("[")), None)
        outputs = json.loads(line or sys.exit(f"the program failed under {python}"))
        self.outputs = np.concatenate(list(map(np.ravel, outputs)))

    def run(self) -> float:
        print(file=self._requests, flush=True)
        return float(self._answers.readline())


def measure(model: Path) -> Iterator[str]:
    """The cells of the model's row."""
    with ExitStack() as cleanup:
        programs = [Program(cleanup, model, *engine) for engine in ENGINES.values()]
        rounds = [
            [min(each.run() for _ in range(RUNS_IN_A_ROW)) for each in programs]
            for _ in range(ROUNDS)
        ]
    yield model.stem
    yield from (f"{statistics.median(times) * 1e3:,.2f}" for times in zip(*rounds, strict=True))
    theirs, *ours = (each.outputs for each in programs)
    difference = np.abs(np.subtract(ours, theirs)).max()
    yield f"{difference:.0e}" if theirs.dtype.kind == "f" else f"{difference} of 255"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # So each program takes one thread.
    rows = [list(measure(given.corpus / f"{name}.tflite")) for name in given.models]
    header = ["Model", *(f"{name} (ms)" for name in ENGINES), "Largest difference"]
    print(text := f"{table(header, rows)}\n\nCPU: {cpu_name()}.")
    if given.write:
        replace_section(DOCS / "guides" / "move.md", "pyarmnn", text)


if __name__ == "__main__":
    main()
