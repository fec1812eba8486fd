"""Time each operator alone on one thread, beside ONNX Runtime or LiteRT, and weigh its memory.

The time is that of `session.run`, arrays in to arrays out. The memory is how far a load and a
first run raise the process's peak, over the size of the operator's own tensors. It needs Linux.
"""

import argparse
import ctypes
import os
import re
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import engines
import numpy as np
from operator_cases import cases
from operator_cases.case import Array, Case
from report import DOCS, replace_section, table
from timing import cpu_name, median_seconds

PEERS = {".onnx": engines.onnxruntime, ".tflite": engines.litert}
PAGE = "operator-performance.md"
HEADER = ["Operator", "Ours, ms", "Peer, ms", "Ours / peer", "Peak memory / tensors"]
OF_NOTE = {
    *("TopK of a detector", "NonMaxSuppression", "RoiAlign", "Conv depthwise 13 x 13"),
    *("ConvTranspose 3-D", "A 3-D CNN", "ConvInteger with a bias"),
}


class Result(NamedTuple):
    name: str
    ours: float
    peer: float
    memory: float
    agrees: bool

    @property
    def ratio(self) -> float:
        return self.ours / self.peer

    @property
    def cells(self) -> list[str]:
        name = self.name if self.agrees else f"{self.name} (other results)"
        times = f"{self.ours * 1e3:.3f}", f"{self.peer * 1e3:.3f}"
        return [name, *times, f"{self.ratio:.2f}", f"{self.memory:.1f}"]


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


def summary(results: Sequence[Result]) -> str:
    ratios = np.array([result.ratio for result in results])
    groups = {
        "The worst times": sorted(results, key=lambda result: -result.ratio)[:15],
        "The most memory": sorted(results, key=lambda result: -result.memory)[:5],
        "Detectors, volumes and others": [each for each in results if each.name in OF_NOTE],
    }
    opening = (
        f"{cpu_name()}.\n\nOf {len(results)} cases, {(ratios < 1).sum()} take less time than the "
        f"peer, and {(ratios > 2).sum()} over twice as long. The median ratio is "
        f"{np.median(ratios):.2f}."
    )
    tables = (
        f"### {title}\n\n{table(HEADER, (result.cells for result in group))}"
        for title, group in groups.items()
    )
    return "\n\n".join([opening, *tables])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only names that match this")
    parser.add_argument("--seconds", type=float, default=0.1, help="to time each case for")
    parser.add_argument("--write", action="store_true", help=f"update docs/{PAGE}")
    options = parser.parse_args()
    chosen = [case for case in cases() if re.search(options.pattern, case.name)]
    if not chosen:
        parser.error(f"no case's name matches {options.pattern!r}")
    os.environ["ARMNN_PLAN_CACHE_BYTES"] = "0"  # The memory of planning counts too.
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for case in chosen:
            results.append(measure(case, Path(folder), options.seconds))
            print(*results[-1].cells, sep="\t", file=sys.stderr)
    print(summary(results))
    if options.write:
        replace_section(DOCS / PAGE, "operators", summary(results))


if __name__ == "__main__":
    main()
