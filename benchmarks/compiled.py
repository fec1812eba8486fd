"""Compiled libraries beside loaded sessions: time for a run, bits, file size and memory."""

import argparse
import ctypes
import re
import subprocess
import tempfile
import time
from pathlib import Path

import engines
from report import DOCS, replace_section, table
from timing import cpu_name, median_seconds

import armnn

LIBRARY = "libmodel.so"
MODELS = [
    *("kws_dscnn_int8.tflite", "dtln_lstm_int8.tflite", "selfie_segmentation_fp16.tflite"),
    *("mobilenet_v2_224_int8.tflite", "mobilenet_v2_224_f32.tflite", "resnet18.onnx"),
    "minilm_dynamic_int8.onnx",
]

_PROGRAM = Path(__file__).parents[1] / "examples" / "run_compiled.c"
_MIB = 2**20


def build_program(model: Path, folder: Path) -> Path:
    """Compile with the defaults. Any size but the batch stays open, up to the sample's."""
    declared, sample = armnn.read_model(model).inputs, engines.sample_inputs(model)
    shapes = {
        name: [
            range(1, size + 1) if axis and known is None else size
            for axis, (size, known) in enumerate(
                zip(sample[name].shape, tensor.info.shape or (), strict=True)
            )
        ]
        for name, tensor in declared.items()
    }
    armnn.compile_model(model, folder / LIBRARY, shapes=shapes)
    linking = ["-I.", "-L.", "-lmodel", "-Wl,-rpath,$ORIGIN", "-o", "program"]
    subprocess.run(["cc", "-O2", str(_PROGRAM), *linking], cwd=folder, check=True)
    return folder / "program"


def first_answer(program: Path, inputs: engines.Inputs) -> dict[str, float]:
    """The seconds from a C program's start to its first output, and its peak MiB by then."""
    with armnn.load_compiled(program.with_name(LIBRARY)) as session:
        given = b"".join(inputs[name].tobytes() for name in session.inputs)
        expected = b"".join(array.tobytes() for array in session.run(inputs).values())
    start = time.perf_counter()
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write(given)
        process.stdin.flush()
        answer = process.stdout.read(len(expected))
        seconds = time.perf_counter() - start
        status = Path(f"/proc/{process.pid}/status").read_text()
    if answer != expected:
        raise RuntimeError(f"{program} gave another answer than load_compiled")
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", status)
    return {"seconds": seconds, "VmHWM": int(peak) / 1024}


def measure(model: Path, folder: Path, threads: int, seconds: float) -> list[str]:
    inputs, library = engines.sample_inputs(model), folder / LIBRARY
    resident = first_answer(build_program(model, folder), inputs)["VmHWM"]
    with (
        armnn.load_compiled(library, threads) as compiled,
        armnn.load(armnn.read_model(model), ["CpuAcc"], threads=threads) as loaded,
    ):
        ours, theirs = compiled.run(inputs), loaded.run(inputs)
        is_same = all(ours[name].tobytes() == theirs[name].tobytes() for name in theirs)
        runs = {"compiled": lambda: compiled.run(inputs), "loaded": lambda: loaded.run(inputs)}
        times = median_seconds(runs, seconds)
        weights = loaded.memory.weights_bytes / _MIB
    return [
        model.stem,
        f"{1e3 * times['compiled']:.3g}",
        f"{times['compiled'] / times['loaded']:.2f}",
        "yes" if is_same else "NO",
        f"{(library.stat().st_size - model.stat().st_size) / 1024:+,.0f}",
        f"{weights:.1f}",
        f"{(arena := _memory_size(library) / _MIB):.1f}",
        f"{resident - weights - arena:.1f}",
    ]


def _memory_size(library: Path) -> int:
    function = ctypes.CDLL(str(library)).model_memory_size
    function.restype = ctypes.c_size_t
    return int(function(None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the corpus")
    parser.add_argument("models", nargs="*", help="files in it")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=3, help="for each model")
    parser.add_argument("--write", action="store_true", help="update docs/guides/ship.md")
    args = parser.parse_args()
    rows = []
    for name in args.models or MODELS:
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(measure(args.folder / name, Path(scratch), args.threads, args.seconds))
    header = ["", "Run (ms)", "Over a loaded run", "Same bits", "Library less model (KiB)"]
    header += ["Weights (MiB)", "Arena (MiB)", "Other resident (MiB)"]
    print(text := f"{cpu_name()}; threads: {args.threads}.\n\n{table(header, rows)}")
    if args.write:
        replace_section(DOCS / "guides" / "ship.md", "compiled", text)


if __name__ == "__main__":
    main()
