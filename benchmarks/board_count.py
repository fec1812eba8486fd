"""Runs on an emulated board, and prints the cycle counter before and after each inference.

Its arguments are pairs of an engine ("armnn", "half" or "peer") and a model's file.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path

import engines


def _start(engine: str, model: Path) -> Callable[[], object]:
    inputs = engines.sample_inputs(model)
    if engine != "peer":
        return engines.ours(model, inputs, threads=1)
    if model.suffix == ".onnx":
        return engines.onnxruntime(model, inputs, threads=1)
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model), num_threads=1)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    return interpreter.invoke  # type: ignore[no-any-return]


if __name__ == "__main__":
    for engine, model in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        run = _start(engine, Path(model))
        run()
        os.getpgid(0)
        run()
        os.getpgid(0)
