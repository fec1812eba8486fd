"""The functions that GpuAcc hands to the runtime."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import attrs
import numpy as np
import pyopencl as cl

from armnn.backend import PlanContext, TensorHandle
from armnn.graph import Node, Tensor
from armnn.memory import Region
from armnn_gpuacc.device import Stream, backend_error, driver_errors, require_driver
from armnn_gpuacc.execution.faults import Faults
from armnn_gpuacc.execution.step import Step, enqueue
from armnn_gpuacc.launch import FaultReport, Launch


@attrs.frozen(eq=False)
class Layer:
    """A node's launches, and the handles of their tensors."""

    label: str
    launches: Sequence[Launch]
    handles: Mapping[Tensor, TensorHandle]
    reports: Sequence[FaultReport]
    stream: Stream

    @classmethod
    def of(cls, node: Node, launches: Sequence[Launch], context: PlanContext) -> Layer:
        arguments = (argument for launch in launches for argument in launch.arguments)
        handles, reports = {}, []
        for tensor in dict.fromkeys(x for x in arguments if isinstance(x, Tensor)):
            if isinstance(tensor, FaultReport):
                reports.append(tensor)
            elif tensor.is_constant or tensor in node.inputs or tensor in node.outputs:
                handles[tensor] = context.handle(tensor)
            else:
                handles[tensor] = context.scratch(tensor.shape, tensor.dtype)
        return cls(str(node), launches, handles, reports, Stream.of(context))

    def __call__(self) -> None:
        LinkedLayers([self], self.stream)()


@attrs.define
class _Uses:
    """The kernel arguments that are one tensor, and where they point at present."""

    arguments: list[tuple[cl.Kernel, int]] = attrs.field(factory=list)
    place: tuple[Region | None, int] = (None, 0)

    def follow(self, handle: TensorHandle) -> None:
        if handle.region and self.place != (handle.region, handle.offset):
            offset = np.uint64(handle.offset // handle.tensor.dtype.itemsize)
            for kernel, position in self.arguments:
                kernel.set_arg(position, handle.region.storage)
                kernel.set_arg(position + 1, offset)
            self.place = handle.region, handle.offset


class LinkedLayers:
    """Calling it queues every launch, and waits for none."""

    def __init__(self, layers: Sequence[Layer], stream: Stream) -> None:
        self._stream = stream
        sources = (launch.source for layer in layers for launch in layer.launches)
        stream.device.programs.build_all(sources, stream.threads)
        reports = {report: layer.label for layer in layers for report in layer.reports}
        self._faults = Faults(reports, stream) if reports else None
        self._steps: list[Step] = []
        uses: defaultdict[TensorHandle, _Uses] = defaultdict(_Uses)
        for layer in layers:
            with driver_errors(f"set up {layer.label}"):
                for launch in layer.launches:
                    self._add(layer, launch, uses)
        with driver_errors("set its kernels' arguments"):
            for handle, use in uses.items():
                use.follow(handle)
        self._moving = [(handle, use) for handle, use in uses.items() if handle.root.rebindable]

    def __call__(self) -> None:
        self._follow_moves()
        for step in self._steps:
            for root, end in step.ports:
                self._stream.await_upload(root, end)
            if status := enqueue(*step.arguments):
                raise backend_error(status, f"run {step.label}")
        if self._faults:
            self._faults.collect()

    def measure(self) -> float:
        """Run to the end, and give the seconds that the kernels took by the device's clock."""
        self._stream.synchronize()
        queue = self._stream.profiled_queue
        self._follow_moves()
        with driver_errors("time its kernels"), ExitStack() as waiting:
            waiting.callback(queue.finish)
            events = [step.enqueue_with_event(queue) for step in self._steps]
            cl.wait_for_events(events)  # On PoCL, `finish` can return before their times are in.
        if self._faults:
            self._faults.collect()
            self._stream.synchronize()
        return 1e-9 * sum(event.profile.end - event.profile.start for event in events)

    def _add(self, layer: Layer, launch: Launch, uses: defaultdict[TensorHandle, _Uses]) -> None:
        def locate(tensor: Tensor) -> tuple[Any, int]:
            if self._faults and isinstance(tensor, FaultReport):
                return self._faults.locate(tensor)
            return layer.handles[tensor], 0

        kernel = cl.Kernel(self._stream.device.programs.build(launch.source), launch.kernel)
        for position, value in enumerate(launch.values(locate)):
            if isinstance(value, TensorHandle):
                uses[value].arguments.append((kernel, position))
            else:
                kernel.set_arg(position, value)
        handles = (layer.handles.get(x) for x in launch.arguments if isinstance(x, Tensor))
        ports = [(x.root, x.view.offset + x.nbytes) for x in handles if x and x.root.rebindable]
        self._steps.append(Step(layer.label, launch, kernel, self._stream.queue, ports))

    def _follow_moves(self) -> None:
        require_driver()
        for handle, use in self._moving:
            use.follow(handle)
