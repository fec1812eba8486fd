"""Time each operator alone on one thread, beside ONNX Runtime or LiteRT, and weigh its memory.

The time is that of `session.run`, arrays in to arrays out. The memory is how far a load and a
first run raise the process's peak, over the size of the operator's own tensors. It needs Linux.
"""

import argparse
import ctypes
import re
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import engines
import numpy as np
from operator_cases import cases
from operator_cases.case import Array, Case
from timing import cpu_name, median_seconds

PEERS = {".onnx": engines.onnxruntime, ".tflite": engines.litert}


class Result(NamedTuple):
    name: str
    ours: float
    peer: float
    memory: float
    agrees: bool

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    def __str__(self) -> str:
        times = f"{self.ours * 1e3:.3f} | {self.peer * 1e3:.3f} | {self.ratio:.2f}"
        name = self.name if self.agrees else f"{self.name} (other results)"
        return f"| {name} | {times} | {self.memory:.1f} |"


def resident_bytes(field: str) -> int:
    (kibibytes,) = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)


def peak_bytes(model: Path, inputs: engines.Inputs) -> int:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    before = resident_bytes("VmRSS")
    engines.ours(model, inputs, 1)()
    return resident_bytes("VmHWM") - before


def agree(ours: Array, theirs: Array) -> bool:
    if ours.shape != theirs.shape:
        return False
    tolerance = 1 if ours.dtype.itemsize == 1 else 1e-3 * float(np.abs(theirs).max())
    return np.allclose(ours, theirs, rtol=0, atol=tolerance)


def measure(case: Case, folder: Path, seconds: float) -> Result:
    content, inputs = case.build()
    model = folder / f"case{case.suffix}"
    model.write_bytes(content)
    ours, peer = engines.ours(model, inputs, 1), PEERS[case.suffix](model, inputs, 1)
    outputs = ours()
    tensor_bytes = len(content) + sum(x.nbytes for x in (*inputs.values(), *outputs))
    memory = peak_bytes(model, inputs) / tensor_bytes
    agrees = case.name.startswith("Random") or all(map(agree, outputs, peer()))
    times = median_seconds({"ours": ours, "peer": peer}, seconds, time.thread_time)
    return Result(case.name, times["ours"], times["peer"], memory, agrees)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only names that match this")
    parser.add_argument("--seconds", type=float, default=0.1, help="to time each case for")
    options = parser.parse_args()
    print(cpu_name(), end="\n\n")
    print("| Operator | Ours, ms | Peer, ms | Ours / peer | Peak memory / tensors |")
    print("| --- | --- | --- | --- | --- |")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for case in cases():
            if re.search(options.pattern, case.name):
                results.append(measure(case, Path(folder), options.seconds))
                print(results[-1], flush=True)
    median = np.median([result.ratio for result in results])
    print(f"\nThe median ratio of {len(results)} cases is {median:.2f}. The worst:\n")
    print(*sorted(results, key=lambda result: -result.ratio)[:10], sep="\n")


if __name__ == "__main__":
    main()
