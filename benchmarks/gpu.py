"""GpuAcc beside PyTorch with cuDNN, on one NVIDIA card in one process."""

import argparse
import itertools
import statistics
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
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

# The most that our time may be of PyTorch's, between pinned arrays, at batch 1 and at batch 32.
TARGETS = {
    ("mobilenet_v2", "fp32"): {1: 0.90, 32: 1.00},
    ("mobilenet_v2", "fp16"): {1: 0.90, 32: 1.00},
    ("resnet50", "fp32"): {1: 0.90, 32: 1.10},
    ("resnet50", "fp16"): {1: 1.15, 32: 1.50},
}
TOLERANCES = {"fp32": 1e-4, "tf32": 2e-2, "fp16": 2e-2}  # Of the largest output.
WAYS = {"pinned": "Pinned arrays", "pageable": "Ordinary arrays", "on_device": "Device only"}
HEADER = ["Model", "Precision", "Batch", "Ratio", "Target", *WAYS.values(), "Error"]
_ROUNDS = 3


@attrs.frozen
class Result:
    architecture: str
    precision: str
    batch: int
    seconds: dict[str, tuple[float, float]]  # Ours and PyTorch's, by way.
    error: float

    @property
    def ratio(self) -> float:
        ours, theirs = self.seconds["pinned"]
        return ours / theirs

    @property
    def target(self) -> float | None:
        return TARGETS.get((self.architecture, self.precision), {}).get(self.batch)

    @property
    def passes(self) -> bool:
        return self.error <= TOLERANCES[self.precision] and self.ratio <= (self.target or np.inf)

    def cells(self) -> list[str]:
        times = (f"{ours * 1e3:.2f} / {theirs * 1e3:.2f}" for ours, theirs in self.seconds.values())
        case = (self.architecture, self.precision, str(self.batch))
        target = f"{self.target:.2f}" if self.target else ""
        return [*case, f"**{self.ratio:.2f}**", target, *times, f"{self.error:.1e}"]


def reference(model: Model, inputs: Sequence[Array]) -> Array:
    session = onnxruntime.InferenceSession(model.file, providers=["CPUExecutionProvider"])
    names = (each.name for each in session.get_inputs())
    first: Array = session.run(None, dict(zip(names, inputs, strict=True)))[0]
    return first


def measure(model: Model, batch: int, precision: str, options: argparse.Namespace) -> Result:
    inputs = model.inputs(batch)
    expected = reference(model, inputs)
    folds = (False,) if model.architecture == MINILM else (False, True)
    with ExitStack() as sessions:
        ours = gpu_engines.gpuacc(model.file, inputs, precision, options.tuning_level, sessions)
        peers = [gpu_engines.pytorch(model.module, inputs, precision, fold) for fold in folds]
        seconds = {}
        for way in WAYS:
            own, *others = in_bursts([ours, *peers], way, options.seconds)
            seconds[way] = (own, min(others))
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
        default=["mobilenet_v2", "resnet50", "resnet18", "efficientnet_b0", MINILM],
        help="minilm or torchvision classifiers to export, or ONNX files whose names start so",
    )
    parser.add_argument("--batches", nargs="+", type=int, default=[1, 32])
    parser.add_argument("--precisions", nargs="+", choices=TOLERANCES, default=["fp32", "fp16"])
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
            for precision, batch in itertools.product(options.precisions, options.batches):
                results.append(result := measure(model, batch, precision, options))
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
