"""Runs on an emulated board, and prints the cycle counter before and after each inference.

Its arguments are a name in `ENGINES`, a folder for the outputs, and the models' files.
"""

import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path

import engines


def peer(model: Path, inputs: engines.Inputs, threads: int) -> Callable[[], object]:
    """LiteRT is spared the copying of its inputs and outputs."""
    if model.suffix == ".onnx":
        return engines.onnxruntime(model, inputs, threads)
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model), num_threads=threads)
    interpreter.allocate_tensors()
    for port in interpreter.get_input_details():
        interpreter.set_tensor(port["index"], inputs[port["name"]])
    return interpreter.invoke  # type: ignore[no-any-return]


ENGINES: dict[str, Callable[[Path, engines.Inputs, int], Callable[[], object]]] = {
    "armnn": engines.ours,
    "half": engines.ours_in_halves,
    "peer": peer,
}

if __name__ == "__main__":
    engine, folder, *models = sys.argv[1:]
    for model in map(Path, models):
        run = ENGINES[engine](model, engines.sample_inputs(model), 1)
        run()
        os.getpgid(0)
        outputs = run()
        os.getpgid(0)
        Path(folder, model.stem).write_bytes(pickle.dumps(outputs))
