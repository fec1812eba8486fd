"""CpuAcc's emulated cycles on four Arm boards, over those of LiteRT or ONNX Runtime."""

import argparse
import hashlib
import operator
import pickle
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import board
import engines
import numpy as np
from board_count import ENGINES
from cpu import find_models
from numpy.typing import NDArray
from report import DOCS, replace_section, table

import armnn
from armnn.backend import DiskCache

QUANTISED = [
    "kws_dscnn_int8",
    "vww_96_int8",
    "resnet8_cifar10_int8",
    "mobilenet_v2_224_int8",
    "mobilenet_v2_224_uint8",
    "mobilenet_v2_qdq_int8",
    "movenet_lightning_int8",
    "minilm_dynamic_int8",
]
FLOAT = [
    "vww_96_f32",
    "resnet8_cifar10_f32",
    "face_detection_short_fp16",
    "palm_detection_lite_fp16",
    "selfie_segmentation_fp16",
    "mobilenet_v2_224_f32",
]
HALF_CPU = "pi5"
PEERS = [f"{name}=={version(name)}" for name in ("ai-edge-litert", "onnxruntime")]

_FOLDER = Path(__file__).parent


class Count(NamedTuple):
    cycles: int
    outputs: list[NDArray[Any]]


def count(boards: board.Boards, cpu: str, engine: str, models: Sequence[Path]) -> list[Count]:
    """Measure one inference of each model."""
    if engine != "peer":
        with board.compiling_for(cpu):
            for model in models:
                ENGINES[engine](model, engines.sample_inputs(model), 1)()
    with tempfile.TemporaryDirectory() as folder:
        script = _FOLDER / "board_count.py"
        command = boards.python(cpu, script, engine, folder, *models, counts=True)
        printed = subprocess.check_output(command)
        outputs = [pickle.loads(Path(folder, model.stem).read_bytes()) for model in models]
    totals = list(map(int, printed.split()))
    return list(map(Count, map(operator.sub, totals[1::2], totals[::2]), outputs))


def count_peers(boards: board.Boards, cpu: str, models: Sequence[Path]) -> list[int]:
    """Return the peers' cycles. They are the same each time, and slow to count, so are kept."""
    kept, keys = DiskCache("board-peers"), {model: _peer_key(cpu, model) for model in models}
    counts = {model: int(kept.get(key) or 0) for model, key in keys.items()}
    if new := [model for model in models if not counts[model]]:
        for model, (cycles, _) in zip(new, count(boards, cpu, "peer", new), strict=True):
            counts[model] = cycles
            kept.put(keys[model], str(cycles).encode())
    return list(counts.values())


def _peer_key(cpu: str, model: Path) -> str:
    files = model, _FOLDER / "board_cycles.c"
    return f"{cpu} {PEERS} {[hashlib.sha256(file.read_bytes()).hexdigest() for file in files]}"


def _report(ratios: Mapping[str, Mapping[str, float]]) -> str:
    """`ratios` is by CPU, and then by model."""
    columns, rows = list(ratios.values()), []
    for title, group in (("Quantised", QUANTISED), ("Float", FLOAT), ("Other", None)):
        names = [n for n in columns[0] if (n in group if group else n not in QUANTISED + FLOAT)]
        rows += [[name, *(f"{column[name]:.2f}" for column in columns)] for name in names]
        if names:
            means = (statistics.geometric_mean(map(each.__getitem__, names)) for each in columns)
            rows.append([f"**{title}: geometric mean**", *(f"**{mean:.2f}**" for mean in means)])
    return table(["Emulated cycles over the peer's", *ratios], rows)


def _halves(boards: board.Boards, floats: Mapping[Path, Count]) -> str:
    """Compare `fp16_arithmetic` with float32, in cycles and in answers."""
    rows, ratios = [], []
    halves = count(boards, HALF_CPU, "half", list(floats))
    for (model, full), half in zip(floats.items(), halves, strict=True):
        pairs = zip(half.outputs, full.outputs, strict=True)
        error = max(np.abs(ours - exact).max() / np.abs(exact).max() for ours, exact in pairs)
        ratios.append(half.cycles / full.cycles)
        rows.append([model.stem, f"{ratios[-1]:.2f}", f"{error:.2%}"])
    rows.append(["**Geometric mean**", f"**{statistics.geometric_mean(ratios):.2f}**", ""])
    return table(["Model", "Emulated cycles over float32's", "Largest error"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are")
    parser.add_argument("models", nargs="*", help="file stems (default: those of the docs)")
    parser.add_argument("--cpus", nargs="+", choices=board.CPUS, default=list(board.CPUS))
    parser.add_argument(
        "--write", action="store_true", help="update docs/arm.md and docs/numerics.md"
    )
    args = parser.parse_args()
    if args.write and (args.models or len(args.cpus) < len(board.CPUS)):
        parser.error("--write needs the whole benchmark")
    if problem := board.missing():
        sys.exit(problem)
    if "CpuAcc" not in armnn.Runtime().backends:
        sys.exit("CpuAcc cannot run here; `armnn backends` says why")
    models = find_models(args.folder, args.models or [*QUANTISED, *FLOAT])
    ratios: dict[str, dict[str, float]] = {cpu: {} for cpu in args.cpus}
    halves = ""
    with tempfile.TemporaryDirectory() as folder:
        boards = board.Boards(Path(folder), PEERS)
        for cpu in args.cpus:
            counts = dict(zip(models, count(boards, cpu, "armnn", models), strict=True))
            for model, theirs in zip(models, count_peers(boards, cpu, models), strict=True):
                ours = counts[model].cycles
                ratios[cpu][model.stem] = ours / theirs
                print(f"{cpu} {model.stem}: {ours:,} over {theirs:,}", file=sys.stderr)
            floats = {model: each for model, each in counts.items() if model.stem in FLOAT}
            if cpu == HALF_CPU and floats:
                halves = _halves(boards, floats)
    text = f"{_report(ratios)}\n\nThe peers: {', '.join(PEERS).replace('==', ' ')}."
    print(text, halves, sep="\n\n")
    if args.write:
        replace_section(DOCS / "arm.md", "cycles", text)
        replace_section(DOCS / "numerics.md", "halves", halves)


if __name__ == "__main__":
    main()
