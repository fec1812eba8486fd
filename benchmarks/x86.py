"""CpuAcc beside OpenVINO: in float32 with both held to AVX2, or in int8 with all the CPU has."""

import argparse
import os
import statistics
import sys
import tempfile
import time
import types
from importlib.metadata import version
from pathlib import Path
from typing import Any

import engines
import numpy as np
import onnx
from cpu import FLOAT, find_models
from onnx import helper, numpy_helper
from onnxruntime import quantization
from report import DOCS, replace_section, table
from timing import cpu_name, median_seconds

VIT = "vit_small"
_TOKENS, _WIDTH, _HEADS, _LAYERS = 197, 384, 6, 12


def vit_small(folder: Path) -> Path:
    """Write the layers of ViT-S/16 as PyTorch exports them, with random weights."""
    nodes: list[onnx.NodeProto] = []
    constants: list[onnx.TensorProto] = []
    random = np.random.default_rng(0)

    def constant(value: Any) -> str:
        constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(constants)}"))
        return constants[-1].name

    def weights(*shape: int) -> str:
        return constant(random.standard_normal(shape, np.float32) * np.float32(0.03))

    def apply(op: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(op, inputs, [f"t{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def dense(x: str, inputs: int, outputs: int) -> str:
        return apply("Add", apply("MatMul", x, weights(inputs, outputs)), weights(outputs))

    def norm(x: str) -> str:
        scale = constant(np.ones(_WIDTH, np.float32))
        return apply("LayerNormalization", x, scale, weights(_WIDTH))

    half, one, root_two, scale = (constant(np.float32(n)) for n in (0.5, 1, 2**0.5, 0.125))
    x = apply("Conv", "image", weights(_WIDTH, 3, 16, 16), weights(_WIDTH), strides=[16, 16])
    x = apply("Transpose", apply("Reshape", x, constant([1, _WIDTH, -1])), perm=[0, 2, 1])
    x = apply("Add", apply("Concat", weights(1, 1, _WIDTH), x, axis=1), weights(_TOKENS, _WIDTH))
    for _ in range(_LAYERS):
        y = dense(norm(x), _WIDTH, 3 * _WIDTH)
        y = apply("Reshape", y, constant([1, _TOKENS, 3, _HEADS, -1]))
        y = apply("Transpose", y, perm=[2, 0, 3, 1, 4])
        query, key, value = (apply("Gather", y, constant(index)) for index in range(3))
        key = apply("Transpose", key, perm=[0, 1, 3, 2])
        scores = apply("MatMul", apply("Mul", query, scale), key)
        y = apply("Transpose", apply("MatMul", apply("Softmax", scores), value), perm=[0, 2, 1, 3])
        x = apply("Add", x, dense(apply("Reshape", y, constant([1, _TOKENS, -1])), _WIDTH, _WIDTH))
        y = dense(norm(x), _WIDTH, 4 * _WIDTH)
        gate = apply("Add", apply("Erf", apply("Div", y, root_two)), one)
        x = apply("Add", x, dense(apply("Mul", apply("Mul", y, gate), half), 4 * _WIDTH, _WIDTH))
    logits = dense(apply("Gather", norm(x), constant(0), axis=1), _WIDTH, 1000)
    image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])
    output = helper.make_tensor_value_info(logits, onnx.TensorProto.FLOAT, [1, 1000])
    graph = helper.make_graph(nodes, VIT, [image], [output], constants)
    path = folder / f"{VIT}.onnx"
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )
    return path


def quantized(model: Path, folder: Path) -> Path:
    """Write a QDQ copy. OpenVINO keeps its layers in integers only if activations are unsigned."""
    inputs, path = engines.sample_inputs(model), folder / f"{model.stem}_qdq.onnx"
    samples = iter([inputs])
    reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(
        onnx.load(model), path, reader, per_channel=True, activation_type=unsigned
    )
    np.savez(path.with_suffix(".inputs.npz"), allow_pickle=False, **inputs)
    return path


def compare(model: Path, seconds: float) -> tuple[float, float]:
    """The clock counts CPU time, so other programs on the machine move it little."""
    inputs = engines.sample_inputs(model)
    running = {"ours": engines.ours(model, inputs, 1), "peer": engines.openvino(model, inputs, 1)}
    times = median_seconds(running, seconds, time.process_time)
    print(f"{model.stem}: {times['ours'] / times['peer']:.2f}", file=sys.stderr)
    return times["ours"], times["peer"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["avx2", "int8"])
    parser.add_argument("folder", type=Path, help="where the float models are")
    parser.add_argument("models", nargs="*", help="file stems (default: those of the docs)")
    parser.add_argument("--seconds", type=float, default=3, help="for each model")
    parser.add_argument("--write", action="store_true", help="update docs/x86.md")
    args = parser.parse_args()
    if args.write and args.models:
        parser.error("--write needs the whole benchmark")
    if args.kind == "avx2":
        os.environ.update(ARMNN_CPUACC_ISA="x86-64-v3", ONEDNN_MAX_CPU_ISA="AVX2")
    times = {}
    with tempfile.TemporaryDirectory() as name:
        for stem in args.models or ([*FLOAT, VIT] if args.kind == "avx2" else ["resnet50"]):
            model = vit_small(Path(name)) if stem == VIT else find_models(args.folder, [stem])[0]
            model = quantized(model, Path(name)) if args.kind == "int8" else model
            try:
                times[model.stem] = compare(model, args.seconds)
            except RuntimeError as error:
                print(f"OpenVINO cannot run {model.name}: {str(error)[:100]!r}", file=sys.stderr)
    rows = [[n, f"{a * 1e3:.3g}", f"{b * 1e3:.3g}", f"{a / b:.2f}"] for n, (a, b) in times.items()]
    if len(times) > 1:
        mean = statistics.geometric_mean(ours / peer for ours, peer in times.values())
        rows.append(["**Geometric mean**", "", "", f"**{mean:.2f}**"])
    text = f"{cpu_name()}; OpenVINO {version('openvino')}.\n\n"
    print(text := text + table(["Milliseconds", "armnn", "OpenVINO", "Ratio"], rows))
    if args.write:
        replace_section(DOCS / "x86.md", args.kind, text)


if __name__ == "__main__":
    main()
