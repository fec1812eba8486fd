"""CpuAcc beside LiteRT, ONNX Runtime and OpenVINO, in one process."""

import argparse
import statistics
import sys
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import attrs
import engines
from report import DOCS, chart, replace_section, table
from timing import cpu_name, median_seconds

import armnn

FLOAT = [
    "mobilenet_v2_224_f32",
    "resnet18",
    "resnet50",
    "minilm_f32",
    "ppocr_v4_det",
    "vww_96_f32",
    "resnet8_cifar10_f32",
    "face_detection_short_fp16",
    "palm_detection_lite_fp16",
    "selfie_segmentation_fp16",
]
QUANTISED = [
    "mobilenet_v2_224_int8",
    "mobilenet_v2_224_uint8",
    "mobilenet_v2_qdq_int8",
    "movenet_lightning_int8",
    "deeplabv3_dm05_513_uint8",
    "vww_96_int8",
    "kws_dscnn_int8",
    "minilm_dynamic_int8",
    "anomaly_toycar_int8",
]
OURS, LOOSE = "armnn", "`fast_math`"
PEERS = {"LiteRT": "ai-edge-litert", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}


@attrs.frozen
class Result:
    model: str
    seconds: dict[str, float]  # By engine.
    reference_share: float  # Of our time, on CpuRef.

    def ratio(self, engine: str = OURS) -> float:
        return self.seconds[engine] / min(self.seconds[p] for p in PEERS if p in self.seconds)

    def cells(self) -> list[str]:
        columns = (OURS, LOOSE, *PEERS)
        times = (f"{self.seconds[c] * 1e3:.3g}" if c in self.seconds else "" for c in columns)
        loose = f"{self.ratio(LOOSE):.2f}" if LOOSE in self.seconds else ""
        return [self.model, *times, f"**{self.ratio():.2f}**", loose, f"{self.reference_share:.0%}"]


def compare(model: Path, threads: int, seconds: float, peers: Sequence[str]) -> Result:
    inputs = engines.sample_inputs(model)
    running = {OURS: engines.ours(model, inputs, threads)}
    if model.stem in QUANTISED:
        running[LOOSE] = engines.ours(model, inputs, threads, fast_math=True)
    for name, start in engines.PEERS[model.suffix].items():
        try:
            if name in peers:
                running[name] = start(model, inputs, threads)
        except RuntimeError as error:
            print(f"{name} cannot run {model.name}: {str(error)[:100]!r}", file=sys.stderr)
    return Result(model.stem, median_seconds(running, seconds), _reference_share(model, inputs))


def _reference_share(model: Path, inputs: engines.Inputs) -> float:
    with armnn.load(model, engines.CPU_BACKENDS, threads=1) as session:
        session.profile(inputs)
        events = session.profile(inputs)
    slow = sum(event.seconds for event in events if event.backend == "CpuRef")
    return slow / sum(event.seconds for event in events)


def _summary(results: Sequence[Result]) -> str:
    groups = [
        ("Float", FLOAT, OURS),
        ("Quantised, bit-exact", QUANTISED, OURS),
        ("Quantised, `fast_math`", QUANTISED, LOOSE),
    ]
    rows = []
    for title, names, engine in groups:
        ratios = {each.model: each.ratio(engine) for each in results if each.model in names}
        if ratios:
            mean, worst = (
                statistics.geometric_mean(ratios.values()),
                max(ratios, key=ratios.__getitem__),
            )
            rows.append([title, f"**{mean:.2f}**", f"{ratios[worst]:.2f}, {worst}"])
    return table(["Our time over the fastest peer's", "Geometric mean", "Worst"], rows)


def find_models(folder: Path, names: Iterable[str]) -> list[Path]:
    files = {path.stem: path for path in folder.glob("*") if path.suffix in engines.PEERS}
    if missing := [name for name in names if name not in files]:
        sys.exit(f"{folder} has no model {', '.join(missing)}; name the ones to run after it")
    return [files[name] for name in names]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the models are")
    parser.add_argument("models", nargs="*", help="file stems (default: those of the docs)")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=4, help="for each model")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    args = parser.parse_args()
    if args.write and (args.models or args.threads != 1):
        parser.error("--write needs the whole one-thread benchmark")
    if "CpuAcc" not in armnn.Runtime().backends:
        sys.exit("CpuAcc cannot run here; `armnn backends` says why")
    results = []
    for model in find_models(args.folder, args.models or [*FLOAT, *QUANTISED]):
        results.append(compare(model, args.threads, args.seconds, args.peers))
        print(f"{model.stem}: {results[-1].ratio():.2f}", file=sys.stderr)
    versions = ", ".join(f"{peer} {version(PEERS[peer])}" for peer in args.peers)
    header = ["Milliseconds", OURS, LOOSE, *PEERS, "Ratio", f"Ratio, {LOOSE}", "On CpuRef"]
    parts = [f"{cpu_name()}; threads: {args.threads}; {versions}."]
    if not args.models:
        parts.append(_summary(results))
    parts.append(table(header, (result.cells() for result in results)))
    print(text := "\n\n".join(parts))
    if args.write:
        replace_section(DOCS / "performance.md", "latency", text)
        ratios = {result.model: result.ratio() for result in results}
        (DOCS / "performance.svg").write_text(chart(ratios), encoding="utf-8")


if __name__ == "__main__":
    main()
