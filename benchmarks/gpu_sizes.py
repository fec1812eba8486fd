"""GpuAcc beside eager PyTorch in fp16, on ordinary arrays whose batch size changes at each call."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeAlias

import numpy as np
import torch
from gpu import TOLERANCES
from gpu_models import MINILM, Model
from report import DOCS, replace_section, table

import armnn
from armnn.graph import Array

Engine: TypeAlias = Callable[[Sequence[Array]], Array]

HEADER = ["Model", "Ratio", "After another size", "The same size again"]
_LARGEST_BATCH, _ROUNDS = 16, 7


def gpuacc(session: armnn.Session) -> Engine:
    def run(inputs: Sequence[Array]) -> Array:
        first, *_ = session.run(dict(zip(session.inputs, inputs, strict=True))).values()
        return first

    return run


def pytorch(model: Model) -> Engine:
    """With no CUDA graph, since one serves only one shape."""
    form = {"dtype": torch.float16, "memory_format": torch.channels_last}
    module = model.module.to("cuda", **form)

    def run(inputs: Sequence[Array]) -> Array:
        tensors = (torch.from_numpy(x).cuda() for x in inputs)
        with torch.inference_mode():
            output = module(*(x.to(**form) if x.ndim == 4 else x for x in tensors))
        result: Array = output.float().cpu().numpy()
        return result

    return run


def mean_ms(engine: Engine, calls: Sequence[Sequence[Array]], repeats: int) -> float:
    """Each call is made `repeats` times, and only the last is timed."""
    total = 0.0
    for inputs in calls:
        for _ in range(repeats):
            start = time.perf_counter()
            engine(inputs)
        total += time.perf_counter() - start
    return 1e3 * total / len(calls)


def compare(model: Model) -> list[str]:
    batches = 1 + np.random.default_rng(0).permutation(_LARGEST_BATCH)
    calls = [model.inputs(batch) for batch in batches.tolist()]
    with armnn.load(model.file, ["GpuAcc"], fp16=True) as session:
        engines = gpuacc(session), pytorch(model)
        for inputs in calls:
            ours, theirs = (engine(inputs) for engine in engines)
            if not np.abs(ours - theirs).max() <= TOLERANCES["fp16"] * np.abs(theirs).max():
                raise SystemExit(f"{model.architecture} is wrong at a batch of {len(ours)}")
        rounds = [
            [[mean_ms(engine, calls, repeats) for engine in engines] for repeats in (1, 2)]
            for _ in range(_ROUNDS)
        ]
    changing, repeated = np.median(rounds, axis=0)
    times = (f"{ours:.2f} / {theirs:.2f}" for ours, theirs in (changing, repeated))
    return [model.architecture, f"**{changing[0] / changing[1]:.2f}**", *times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[MINILM, "resnet50"], help="as for gpu.py")
    parser.add_argument("--write", action="store_true", help="update docs/gpu-performance.md")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        rows = [compare(Model.named(name, Path(folder))) for name in options.models]
    print(text := f"{table(HEADER, rows)}\n\n{torch.cuda.get_device_name()}.")
    if options.write:
        replace_section(DOCS / "gpu-performance.md", "sizes", text)


if __name__ == "__main__":
    main()
