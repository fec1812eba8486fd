"""One run at a time of one schedule, on memory of its own."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from armnn._plan.backends import Backends, blaming, explained
from armnn._plan.schedule import Schedule
from armnn._plan.transfers import Transfer
from armnn._run.reports import LayerCallback, LayerEvent
from armnn._run.workspace import Workspace
from armnn.backend import HOST, DeviceBuffer, Function, HostTensor, TensorHandle
from armnn.errors import MemoryImportError
from armnn.graph import Node
from armnn.memory import aligned_empty


class Observer(NamedTuple):
    callback: LayerCallback
    wants_outputs: bool


class _Step(NamedTuple):
    function: Function
    backend: str
    task: object  # What an error says was being done.


class Execution:
    """`inputs` and `outputs` name the ports that face the caller. The others have None."""

    def __init__(
        self,
        schedule: Schedule,
        backends: Backends,
        inputs: Sequence[str | None],
        outputs: Sequence[str | None],
    ) -> None:
        self._graph, self._backends = schedule.graph, backends
        self._workspace = workspace = Workspace(schedule, backends)
        self._context = workspace.context
        handles = self._context.handles
        self._inputs = list(zip(map(handles.__getitem__, self._graph.inputs), inputs, strict=True))
        self._outputs = list(
            zip(map(handles.__getitem__, self._graph.outputs), outputs, strict=True)
        )
        self._homes = schedule.homes
        self._devices = [each for space, each in workspace.owners.items() if space != HOST]
        self._importing = backends.config.import_enabled
        self._exporting = backends.config.export_enabled
        self.close, self.report = workspace.close, workspace.report
        try:
            self._steps = list(self._link_partitions())
        except BaseException:
            self.close()
            raise

    def run(
        self, feeds: Sequence[Any], results: list[Any], observer: Observer | None = None
    ) -> int:
        """Fill `results`, with new arrays where it has None. Returns the caller's bytes copied."""
        adopted: list[TensorHandle] = []
        try:
            copied = self._bind(feeds, results, adopted)
            if observer:
                self._run_observed(observer)
            else:
                for function, backend, task in self._steps:
                    try:
                        function()
                    except Exception as error:
                        raise explained(error, backend, task) from error
            return copied + self._collect(results, adopted)
        except BaseException:
            with contextlib.suppress(Exception):  # A device may still be using the arrays.
                self._synchronize()
            raise
        finally:
            for handle in adopted:
                handle.disown()

    def _bind(self, feeds: Sequence[Any], results: list[Any], adopted: list[TensorHandle]) -> int:
        copied = 0
        for index, (handle, name) in enumerate(self._outputs):
            exporting = self._exporting and name is not None
            if results[index] is None:
                new = aligned_empty if exporting else np.empty
                results[index] = new(handle.tensor.shape, handle.tensor.dtype)
            if exporting or type(results[index]) is DeviceBuffer:
                _adopt(handle, results[index], f"output {name!r}", adopted)
        for (handle, name), array in zip(self._inputs, feeds, strict=True):
            if (self._importing and name is not None) or type(array) is DeviceBuffer:
                _adopt(handle, array, f"input {name!r}", adopted)
                continue
            try:
                handle.write(array)
            except Exception as error:
                raise explained(error, self._homes[handle.tensor], "copying an input") from error
            if name is not None:
                copied += array.nbytes
        return copied

    def _collect(self, results: Sequence[Any], adopted: list[TensorHandle]) -> int:
        copied = 0
        for (handle, name), array in zip(self._outputs, results, strict=True):
            try:
                if handle in adopted:
                    handle.flush()
                    continue
                handle.read(array)
            except Exception as error:
                raise explained(error, self._homes[handle.tensor], "copying an output") from error
            if name is not None:
                copied += array.nbytes
        if self._devices:
            self._synchronize()
        return copied

    def _synchronize(self) -> None:
        for device in self._devices:
            with blaming(device.name, "running the network"):
                device.synchronize(self._context)

    def _link_partitions(self) -> Iterator[_Step]:
        def stage(node: Node) -> tuple[str, str | None]:
            """The backend, and for a copy the space that it goes to."""
            return node.backend, self._homes[node.output] if type(node.op) is Transfer else None

        busy = ""  # The device that has work queued.
        for (name, destination), nodes in groupby(self._graph.nodes, stage):
            if busy not in ("", name):
                yield self._wait_for(busy)
            yield from self._link(list(nodes))
            busy = name if self._backends.is_device(name) else ""
            if destination == HOST:  # Its readers may all have become views, and have no step.
                yield self._wait_for(name)
                busy = ""

    def _wait_for(self, device: str) -> _Step:
        wait = partial(self._backends.ready[device].synchronize, self._context)
        return _Step(wait, device, "running a partition")

    def _link(self, nodes: Sequence[Node]) -> list[_Step]:
        name = nodes[0].backend
        if isinstance(nodes[0].op, Transfer):
            return [_Step(self._transfer(node), name, node) for node in nodes]
        functions = [self._workspace.functions[node] for node in nodes]
        task = nodes[0] if len(nodes) == 1 else f"the nodes from {nodes[0]} to {nodes[-1]}"
        with blaming(name, task):
            linked = self._backends.ready[name].link(functions, self._context)
        if linked is not None:
            return [_Step(linked, name, task)]
        return [_Step(each, name, node) for each, node in zip(functions, nodes, strict=True)]

    def _transfer(self, node: Node) -> Function:
        source, target = (self._context.handles[each] for each in (*node.inputs, node.output))
        if self._homes[node.inputs[0]] == HOST and isinstance(source, HostTensor):
            return lambda: target.write(source.array)
        if self._homes[node.output] == HOST and isinstance(target, HostTensor):
            return lambda: source.read(target.array)
        staging = np.empty(node.output.shape, node.output.dtype)
        sender = self._workspace.owners[self._homes[node.inputs[0]]]

        def through_host() -> None:
            source.read(staging)
            sender.synchronize(self._context)
            target.write(staging)

        return through_host

    @cached_property
    def _single_steps(self) -> list[_Step]:
        return [step for node in self._graph.nodes for step in self._link([node])]

    def _run_observed(self, observer: Observer) -> None:
        self._synchronize()
        for node, step in zip(self._graph.nodes, self._single_steps, strict=True):
            wanted = node.outputs if observer.wants_outputs else ()
            outputs = tuple(np.empty(tensor.shape, tensor.dtype) for tensor in wanted)
            with blaming(node.backend, node):
                seconds = self._backends.ready[node.backend].measure(step.function, self._context)
                for tensor, array in zip(wanted, outputs, strict=True):
                    self._context.handles[tensor].read(array)
            self._synchronize()
            name = "+".join(node.sources)
            observer.callback(LayerEvent(name, node.op.label, node.backend, seconds, node, outputs))


def _adopt(handle: TensorHandle, buffer: Any, port: str, adopted: list[TensorHandle]) -> None:
    adopted.append(handle)
    try:
        handle.adopt(buffer.buffer if type(buffer) is DeviceBuffer else buffer)
    except Exception as error:
        raise MemoryImportError(f"{port} cannot be used in place: {error}") from error
