"""GpuAcc and PyTorch on one card. Both take and give float32 arrays, whatever their precision."""

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs
import pyopencl as cl
import pyopencl.array
import torch
from torch.fx.experimental.optimization import fuse

import armnn
from armnn.graph import Array
from armnn_gpuacc import pinned_empty


@attrs.frozen
class Engine:
    """Each function runs the model once, and returns when it is done."""

    pinned: Callable[[], Array]  # From pinned host memory to pinned host memory.
    pageable: Callable[[], Array]  # From ordinary arrays to an ordinary array.
    on_device: Callable[[], object]
    weights: object = None  # A CUDA graph does not keep them alive itself.


def gpuacc(
    file: Path, inputs: Sequence[Array], precision: str, tuning_level: int, sessions: ExitStack
) -> Engine:
    queue = cl.CommandQueue(cl.Context([_card()]))

    def pin(array: Array) -> Array:
        pinned = pinned_empty(array.shape, array.dtype, queue=queue)
        pinned[...] = array
        return pinned

    def moved(move: Callable[[Array], Any]) -> list[dict[str, Any]]:
        return [{name: move(x) for name, x in side.items()} for side in (arrays, results)]

    modes: dict[str, Any] = {"fp16": precision == "fp16", "fast_math": precision == "tf32"}
    choices = {"GpuAcc": {"queue": queue, "tuning_level": tuning_level}}
    session = sessions.enter_context(armnn.load(file, ["GpuAcc"], backend_options=choices, **modes))
    arrays = dict(zip(session.inputs, inputs, strict=True))
    results = session.run(arrays)
    first = next(iter(results))
    pinned, resident = moved(pin), moved(lambda x: cl.array.to_device(queue, x))
    pinned[1][first][...] = 0  # So that checking it shows what a later run wrote.
    return Engine(
        lambda: session.run(*pinned)[first],
        lambda: session.run(arrays)[first],
        lambda: session.run(*resident),
    )


def _card() -> cl.Device:
    name = torch.cuda.get_device_name()
    for platform in cl.get_platforms():
        for device in platform.get_devices():
            if device.name == name:
                return device
    raise SystemExit(f"no OpenCL driver offers the {name}; install NVIDIA's")


def pytorch(module: Any, inputs: Sequence[Array], precision: str, form: str) -> Engine:
    """A CUDA graph of channels-last kernels: "eager", "folded" batch norms, or "compiled"."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"
    dtype = torch.float16 if precision == "fp16" else torch.float32
    module = fuse(module) if form == "folded" else copy.deepcopy(module)
    module = module.to("cuda", dtype, memory_format=torch.channels_last)
    pageable = [torch.from_numpy(x) for x in inputs]
    pinned, resident = [x.pin_memory() for x in pageable], [x.cuda() for x in pageable]

    def compute(*tensors: Any) -> Any:
        arguments = (
            x.to(dtype, memory_format=torch.channels_last) if x.ndim == 4 else x for x in tensors
        )
        return module(*arguments).float()

    if form == "compiled":
        torch.compiler.reset()
        compute = torch.compile(compute, dynamic=False)

    def forward() -> Any:
        with torch.no_grad():
            return compute(*resident)

    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        forward()  # cuDNN and Triton try their kernels in the first run.
        landing = forward().cpu().pin_memory()
    with torch.cuda.graph(graph, stream=stream):
        output = forward()

    def on_device() -> None:
        graph.replay()
        torch.cuda.synchronize()

    def from_host(sources: Sequence[Any], destination: Any) -> Any:
        for target, source in zip(resident, sources, strict=True):
            target.copy_(source, non_blocking=True)
        graph.replay()
        return destination.copy_(output).numpy()

    return Engine(
        lambda: from_host(pinned, landing),
        lambda: from_host(pageable, torch.empty(output.shape)),
        on_device,
        module,
    )
