"""GpuAcc beside PyTorch with CUDA graphs, on one NVIDIA card. Each case has one process."""

import argparse
import itertools
import multiprocessing
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier, Lock
from typing import Any, NamedTuple

import attrs
import gpu_engines
import numpy as np
import onnxruntime
import torch
from gpu_models import MINILM, Model
from report import DOCS, replace_section, table
from timing import cpu_name, median_seconds

from armnn.graph import Array

EAGER, BEST, OWN_FP16 = "eager", "best", "our fp16"
# The most that our time may be of a peer's, between pinned arrays, at batch 1 and at batch 32.
TARGETS: dict[tuple[str, str], tuple[str, dict[int, float]]] = {
    ("mobilenet_v2", "fp32"): (EAGER, {1: 0.90, 32: 1.00}),
    ("mobilenet_v2", "fp16"): (EAGER, {1: 0.90, 32: 1.00}),
    ("resnet50", "fp32"): (EAGER, {1: 0.90, 32: 1.10}),
    ("resnet50", "fp16"): (BEST, {1: 0.90, 32: 0.80}),
    ("resnet50", "int8"): (OWN_FP16, {32: 0.90}),
    ("mobilenetv3_large_100", "fp16"): (BEST, {1: 0.95, 32: 0.70}),
    ("vit_small_patch16_224", "fp16"): (BEST, {1: 1.10, 32: 1.10}),
    ("swin_tiny_patch4_window7_224", "fp16"): (EAGER, {1: 1.20, 32: 0.80}),
    (MINILM, "fp16"): (EAGER, {1: 1.20, 32: 1.00}),
}
TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2, "int8": 5e-2}  # Of the largest output.
WAYS = {"pinned": "Pinned arrays", "pageable": "Ordinary arrays", "on_device": "Device only"}
HEADER = ["Model", "Precision", "Batch", "Ratio", "Of", *WAYS.values(), "Error"]
_ROUNDS = 5


class Case(NamedTuple):
    name: str
    precision: str
    batch: int


@attrs.frozen
class Result:
    architecture: str
    precision: str
    batch: int
    seconds: dict[str, list[float]]  # By way: ours, the eager peer's and any compiled one's.
    error: float

    @property
    def goal(self) -> tuple[str, float | None]:
        usual = OWN_FP16 if self.precision == "int8" else BEST
        peer, targets = TARGETS.get((self.architecture, self.precision), (usual, {}))
        return peer, targets.get(self.batch)

    @property
    def ratio(self) -> float:
        ours, *theirs = self.seconds["pinned"]
        return ours / (min(theirs) if self.goal[0] == BEST else theirs[0])

    @property
    def verdict(self) -> str:
        """What is amiss, if anything."""
        if not self.error <= TOLERANCES[self.precision]:
            return "WRONG"
        return f"MISSES {self.goal[1]:.2f}" if self.goal[1] and self.ratio > self.goal[1] else ""

    def cells(self) -> list[str]:
        times = (" / ".join(f"{x * 1e3:.2f}" for x in each) for each in self.seconds.values())
        case = self.architecture, self.precision, str(self.batch)
        return [*case, f"**{self.ratio:.2f}**", self.goal[0], *times, f"{self.error:.1e}"]


def reference(file: Path, inputs: Sequence[Array]) -> Array:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, settings, providers=["CPUExecutionProvider"])
    names = (each.name for each in session.get_inputs())
    first: Array = session.run(None, dict(zip(names, inputs, strict=True)))[0]
    return first


def measure(case: Case, options: argparse.Namespace, card: Lock, everyone: Barrier) -> Result:
    """Processes export and compile side by side. Then each is timed while the others sleep."""
    torch.set_num_threads(1)
    with ExitStack() as stack:
        try:
            model = Model.named(case.name, Path(stack.enter_context(TemporaryDirectory())))
            columns, error = prepare(model, case, options, card, stack)
        finally:
            everyone.wait()
        with card:
            seconds = in_bursts(columns, options.seconds)
            result = Result(model.architecture, case.precision, case.batch, seconds, error)
            print("|", " | ".join(result.cells()), "|", result.verdict, flush=True)
            stack.close()
    return result


def prepare(
    model: Model, case: Case, options: argparse.Namespace, card: Lock, sessions: ExitStack
) -> tuple[list[list[gpu_engines.Engine]], float]:
    """The engines whose best time makes each figure, ours first, and our error."""
    inputs, precision = model.inputs(case.batch), case.precision
    file = model.quantized() if precision == "int8" else model.file
    gpuacc = partial(gpu_engines.gpuacc, tuning_level=options.tuning_level, sessions=sessions)
    with card if options.tuning_level else nullcontext():
        ours = gpuacc(file, inputs, precision)
        columns = [[ours], [gpuacc(model.file, inputs, "fp16")] if precision == "int8" else []]
    if precision != "int8":
        pytorch = partial(gpu_engines.pytorch, model.module, inputs, precision)
        with card:  # cuDNN chooses its kernels by timing them.
            columns[1] += map(pytorch, ["eager", "folded"] if model.has_batch_norms else ["eager"])
        if precision in options.compiled:
            columns.append([pytorch("compiled")])
    expected = reference(file, inputs)
    differences = np.abs([ours.pinned(), ours.pageable()] - expected)
    return columns, float(differences.max() / np.abs(expected).max())


def measure_together(cases: Sequence[Case], options: argparse.Namespace) -> list[Result]:
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(cases), context) as pool:
        turns: dict[str, Any] = {"card": manager.Lock(), "everyone": manager.Barrier(len(cases))}
        return list(pool.map(partial(measure, options=options, **turns), cases))


def in_bursts(
    columns: Sequence[Sequence[gpu_engines.Engine]], seconds: float
) -> dict[str, list[float]]:
    """By way, the time of each column's best engine.

    Turns are many calls long, since the card pays for each switch between CUDA and OpenCL. A round
    takes in every way, so that a short disturbance of the host spoils only one turn of each figure.
    """
    turns: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
    for _, way, engine in itertools.product(range(_ROUNDS), WAYS, itertools.chain(*columns)):
        timed = median_seconds({way: getattr(engine, way)}, seconds / _ROUNDS)
        turns[way, id(engine)].append(timed[way])
    return {
        way: [min(statistics.median(turns[way, id(x)]) for x in column) for column in columns]
        for way in WAYS
    }


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=list(dict.fromkeys(name for name, _ in TARGETS)),
        help="minilm, or classifiers of timm or torchvision, or ONNX files whose names start so",
    )
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument(
        "--precisions", nargs="+", choices=TOLERANCES, help="by default, those with targets"
    )
    parser.add_argument(
        "--compiled", nargs="*", default=["fp16"], help="precisions for torch.compile"
    )
    parser.add_argument("--jobs", type=int, default=4, help="cases that are prepared at once")
    parser.add_argument("--tuning-level", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each figure, at least")
    parser.add_argument("--write", action="store_true", help="update docs/gpu-performance.md")
    return parser.parse_args()


def cases_of(options: argparse.Namespace) -> Iterator[Case]:
    for name in options.models:
        targeted = [precision for each, precision in TARGETS if each == name]
        precisions = options.precisions or targeted or ["fp32", "fp16"]
        yield from itertools.starmap(Case, itertools.product([name], precisions, options.batches))


def main() -> int:
    options, results = parse_options(), []
    cases = list(cases_of(options))
    print(table(HEADER, []), flush=True)
    for start in range(0, len(cases), options.jobs):
        results += measure_together(cases[start : start + options.jobs], options)
    machine = (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"cuDNN {torch.backends.cudnn.version()}, tuning level {options.tuning_level}. "
        f"Host: {cpu_name()}."
    )
    print(f"\n{machine}")
    if options.write:
        text = f"{table(HEADER, (result.cells() for result in results))}\n\n{machine}"
        replace_section(DOCS / "gpu-performance.md", "results", text)
    return 1 if any(result.verdict for result in results) else 0


if __name__ == "__main__":
    sys.exit(main())
