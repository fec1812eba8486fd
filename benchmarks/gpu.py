"""GpuAcc beside PyTorch with CUDA graphs, on one NVIDIA card in one process."""

import argparse
import itertools
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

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
HEADER = ["Model", "Precision", "Batch", "Ratio", "Target", *WAYS.values(), "Error"]
_ROUNDS = 3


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
    def passes(self) -> bool:
        return self.error <= TOLERANCES[self.precision] and self.ratio <= (self.goal[1] or np.inf)

    def cells(self) -> list[str]:
        times = (" / ".join(f"{x * 1e3:.2f}" for x in each) for each in self.seconds.values())
        case, (peer, target) = (self.architecture, self.precision, str(self.batch)), self.goal
        goal = f"{target:.2f} of {peer}" if target else ""
        return [*case, f"**{self.ratio:.2f}**", goal, *times, f"{self.error:.1e}"]


def reference(file: Path, inputs: Sequence[Array]) -> Array:
    session = onnxruntime.InferenceSession(file, providers=["CPUExecutionProvider"])
    names = (each.name for each in session.get_inputs())
    first: Array = session.run(None, dict(zip(names, inputs, strict=True)))[0]
    return first


def measure(
    model: Model, batch: int, precision: str, options: argparse.Namespace, folder: Path
) -> Result:
    inputs, level = model.inputs(batch), options.tuning_level
    file = model.quantized(folder) if precision == "int8" else model.file
    expected = reference(file, inputs)
    with ExitStack() as sessions:
        ours = gpu_engines.gpuacc(file, inputs, precision, level, sessions)
        if precision == "int8":
            columns = [[gpu_engines.gpuacc(model.file, inputs, "fp16", level, sessions)]]
        else:
            forms = [["eager", "folded"] if model.has_batch_norms else ["eager"]]
            if precision in options.compiled:
                forms.append(["compiled"])
            pytorch = partial(gpu_engines.pytorch, model.module, inputs, precision)
            columns = [list(map(pytorch, each)) for each in forms]
        seconds = {}
        for way in WAYS:
            times = iter(in_bursts([ours, *itertools.chain(*columns)], way, options.seconds))
            seconds[way] = [min(next(times) for _ in each) for each in ([ours], *columns)]
        differences = np.abs([ours.pinned(), ours.pageable()] - expected)
    error = float(differences.max() / np.abs(expected).max())
    return Result(model.architecture, precision, batch, seconds, error)


def in_bursts(engines: Sequence[gpu_engines.Engine], way: str, seconds: float) -> list[float]:
    """Turns are many calls long, since the card pays for each switch between CUDA and OpenCL."""
    rounds = [
        [median_seconds({way: getattr(engine, way)}, seconds / _ROUNDS)[way] for engine in engines]
        for _ in range(_ROUNDS)
    ]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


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
    parser.add_argument("--tuning-level", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each figure, at least")
    parser.add_argument("--write", action="store_true", help="update docs/gpu-performance.md")
    return parser.parse_args()


def main() -> int:
    options, results = parse_options(), []
    print(table(HEADER, []))
    with tempfile.TemporaryDirectory() as folder:
        for name in options.models:
            model = Model.named(name, Path(folder))
            targeted = [precision for each, precision in TARGETS if each == model.architecture]
            precisions = options.precisions or targeted or ["fp32", "fp16"]
            for precision, batch in itertools.product(precisions, options.batches):
                results.append(result := measure(model, batch, precision, options, Path(folder)))
                print("|", " | ".join(result.cells()), "|", "" if result.passes else "FAILS")
    machine = (
        f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, "
        f"cuDNN {torch.backends.cudnn.version()}, tuning level {options.tuning_level}. "
        f"Host: {cpu_name()}."
    )
    print(f"\n{machine}")
    if options.write:
        text = f"{table(HEADER, (result.cells() for result in results))}\n\n{machine}"
        replace_section(DOCS / "gpu-performance.md", "results", text)
    return 0 if all(result.passes for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
