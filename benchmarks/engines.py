"""Each runtime as a function from arrays to arrays, at its best float32 setting.

A runtime is imported only when it is asked for, so that start-up can be measured.
"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Inputs: TypeAlias = Mapping[str, NDArray[Any]]
Engine: TypeAlias = Callable[[], list[NDArray[Any]]]

CPU_BACKENDS = "CpuAcc", "CpuRef"  # By default a machine's GPU would come first.


def sample_inputs(model: Path) -> Inputs:
    """The arrays in NAME.inputs.npz, or else random ones, with unknown sizes taken as 1."""
    if (saved := model.with_suffix(".inputs.npz")).exists():
        return dict(np.load(saved))
    import armnn

    random = np.random.default_rng(0)
    return {
        name: random.random([size or 1 for size in tensor.info.shape or ()]).astype(tensor.dtype)
        for name, tensor in armnn.read_model(model).inputs.items()
    }


def ours(model: Path, inputs: Inputs, threads: int, **options: Any) -> Engine:
    import armnn

    session = armnn.load(model, CPU_BACKENDS, threads=threads, **options)
    return lambda: list(session.run(inputs).values())


def ours_in_halves(model: Path, inputs: Inputs, threads: int) -> Engine:
    return ours(model, inputs, threads, backend_options={"CpuAcc": {"fp16_arithmetic": True}})


def compiled(library: Path, inputs: Inputs, threads: int) -> Engine:
    import armnn

    session = armnn.load_compiled(library, threads)
    return lambda: list(session.run(inputs).values())


def litert(model: Path, inputs: Inputs, threads: int) -> Engine:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_path=str(model), num_threads=threads)
    interpreter.allocate_tensors()
    feeds = [(port["index"], inputs[port["name"]]) for port in interpreter.get_input_details()]
    outputs = [port["index"] for port in interpreter.get_output_details()]

    def run() -> list[NDArray[Any]]:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return run


def onnxruntime(model: Path, inputs: Inputs, threads: int) -> Engine:
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: list(session.run(None, inputs))


def openvino(model: Path, inputs: Inputs, threads: int) -> Engine:
    import openvino as ov

    core = ov.Core()
    graph = core.read_model(model)
    graph.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(inputs, share_inputs=True).values())


# By a model file's suffix, the peers that read it.
PEERS = {
    ".tflite": {"LiteRT": litert, "OpenVINO": openvino},
    ".onnx": {"ONNX Runtime": onnxruntime, "OpenVINO": openvino},
}
