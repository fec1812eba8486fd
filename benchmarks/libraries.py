"""Libraries, unchanged, on their own runtime and through the adapters: times and results.

Each side has a process of its own, on one thread, and the two take turns piece by piece.
"""

import argparse
import importlib
import math
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from engines import CPU_BACKENDS
from library_workloads import WORKLOADS
from report import DOCS, replace_section, table
from timing import cpu_name

_pieces: Iterator[Any]  # In each side's process.


def _start(name: str, streams: Path, is_ours: bool) -> None:
    global _pieces
    if is_ours:
        os.environ["ARMNN_BACKENDS"] = ",".join(CPU_BACKENDS)
        importlib.import_module("armnn_adapters").install()
    elif name.endswith("tflite"):  # tflite-runtime has no release for NumPy 2. This is its heir.
        sys.modules["tflite_runtime"] = importlib.import_module("ai_edge_litert")
    import onnxruntime

    class OnOneThread(onnxruntime.InferenceSession):  # type: ignore[misc]
        def __init__(self, model: Any, sess_options: Any = None, **keywords: Any) -> None:
            options = sess_options or onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1
            super().__init__(model, options, **keywords)

    onnxruntime.InferenceSession = OnOneThread
    _pieces = WORKLOADS[name][1](streams)


def _step() -> tuple[Any, float]:
    """The next result, and the CPU time that the process has taken since it started."""
    return next(_pieces, None), time.process_time()


def race(name: str, streams: Path, pieces: float = math.inf) -> tuple[list[list[float]], float]:
    """Each side's clock after each piece, and how far the results differ."""
    context = multiprocessing.get_context("spawn")
    clocks: list[list[float]] = [[], []]
    differences: list[float] = []
    with (
        ProcessPoolExecutor(1, context, _start, (name, streams, True)) as ours,
        ProcessPoolExecutor(1, context, _start, (name, streams, False)) as theirs,
    ):
        while len(differences) < pieces:
            (mine, my_clock), (real, real_clock) = (
                x.submit(_step).result() for x in (ours, theirs)
            )
            if real is None:
                break
            clocks[0].append(my_clock)
            clocks[1].append(real_clock)
            differences.append(_difference(mine, real))
    return clocks, max(differences)


def _difference(mine: Any, real: Any) -> float:
    if isinstance(real, np.ndarray) and mine.shape == real.shape:
        return float(np.abs(mine - real).max())
    if isinstance(real, np.ndarray) or mine != real:
        raise AssertionError(f"the results differ: {mine!r} and {real!r}")
    return 0.0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", type=Path, help="the folder of piper/ and speech/")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS)
    parser.add_argument("--write", action="store_true", help="update docs/guides/switch.md")
    args = parser.parse_args()
    rows = []
    for name in args.only or WORKLOADS:
        race(name, args.streams)  # It fills the caches.
        clocks, difference = race(name, args.streams)
        spans = [(clock[-1], clock[0], clock[-1] - clock[0]) for clock in clocks]
        cells = [f"{mine:.2f} / {real:.2f}" for mine, real in zip(*spans, strict=True)]
        ratio = spans[0][2] / spans[1][2]
        largest = f"{difference:.0e}" if difference else "None"
        rows.append([WORKLOADS[name][0], *cells, f"**{ratio:.2f}**", largest])
        print(*rows[-1], sep="  ", file=sys.stderr)
    header = ["CPU seconds, ours / theirs", "End to end", "To the first result", "The rest"]
    text = f"{cpu_name()}.\n\n" + table([*header, "Its ratio", "Largest difference"], rows)
    print(text)
    if args.write:
        replace_section(DOCS / "guides" / "switch.md", "libraries", text)


if __name__ == "__main__":
    main()
