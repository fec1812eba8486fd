"""CpuAcc beside ONNX Runtime on work whose sizes change, first-seen sizes included."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np
from caches import no_stored_plans
from engines import CPU_BACKENDS
from report import DOCS, replace_section, table
from size_workloads import WORKLOADS, Arrays, Opener, Workload, batches
from timing import cpu_name


def ours(model: Path | bytes) -> Callable[[Arrays], Arrays]:
    import armnn

    return armnn.load(model, CPU_BACKENDS, threads=1).run


def onnxruntime(model: Path | bytes) -> Callable[[Arrays], Arrays]:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


ENGINES: dict[str, Opener] = {"ours": ours, "onnxruntime": onnxruntime}


def race(workload: Workload, corpus: Path, streams: Path) -> list[list[float]]:
    """Each engine's seconds for each piece after the first, which also loads the model."""
    runs = [workload(opener, corpus, streams) for opener in ENGINES.values()]
    seconds: list[list[float]] = [[] for _ in runs]
    while True:
        for run, times in zip(runs, seconds, strict=True):
            start = time.perf_counter()
            if next(run, None) is None:
                return [times[1:] for times in seconds]
            times.append(time.perf_counter() - start)


def _cells(title: str, seconds: list[list[float]]) -> list[str]:
    mine, theirs = (1e3 * np.array(times) for times in seconds)
    figures = [(each.sum(), *np.percentile(each, [50, 99])) for each in (mine, theirs)]
    shown = (f"{a:.4g} / {b:.4g}" for a, b in zip(*figures, strict=True))
    return [title, f"**{mine.sum() / theirs.sum():.2f}**", *shown]


def _peak_mebibytes(engine: str, corpus: Path) -> float:
    """In a process of its own, the second time, when no kernel is left to compile."""
    command = [sys.executable, __file__, str(corpus), str(corpus), "--peak-of", engine]
    for _ in range(2):
        with no_stored_plans():
            output = subprocess.check_output(command, text=True)
    return int(re.findall(r"VmHWM:\s*(\d+)", output)[0]) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder of MiniLM and PP-OCR")
    parser.add_argument("streams", type=Path, help="that of piper/, smollm2/ and whisper_tiny/")
    parser.add_argument("--only", nargs="+", choices=[*WORKLOADS, "memory"])
    parser.add_argument("--peak-of", choices=ENGINES, help=argparse.SUPPRESS)
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    if args.peak_of:
        for _ in batches(ENGINES[args.peak_of], args.corpus, args.streams):
            pass
        print(Path("/proc/self/status").read_text())
        return
    rows = []
    for name, (title, workload) in WORKLOADS.items():
        if name in (args.only or WORKLOADS):
            with no_stored_plans():
                rows.append(_cells(title, race(workload, args.corpus, args.streams)))
            print(*rows[-1], sep="  ", file=sys.stderr)
    header = ["Milliseconds, ours / ONNX Runtime's", "Ratio", "Total", "p50", "p99"]
    parts = [f"{cpu_name()}; ONNX Runtime {version('onnxruntime')}.", table(header, rows)]
    if "memory" in (args.only or ["memory"]):
        mine, theirs = (_peak_mebibytes(engine, args.corpus) for engine in ENGINES)
        parts.append(
            "Over MiniLM batches of 16 sentences of 16 to 256 tokens, peak resident memory is "
            f"{mine:.0f} MiB against {theirs:.0f}: a ratio of **{mine / theirs:.2f}**."
        )
    print(text := "\n\n".join(parts))
    if args.write:
        replace_section(DOCS / "performance.md", "sizes", text)


if __name__ == "__main__":
    main()
