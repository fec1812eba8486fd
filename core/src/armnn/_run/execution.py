"""One run at a time of one plan, on memory of its own."""

import contextlib
import math
from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from armnn._plan.backends import Backends, blaming, explained
from armnn._plan.plan import Plan
from armnn._plan.transfers import Transfer
from armnn._run.capacity import Capacities
from armnn._run.execution_memory import LEAST_BORROWED, ExecutionMemory
from armnn._run.reports import LayerCallback, LayerEvent
from armnn._run.resident import Resident
from armnn.backend import HOST, DeviceBuffer, Function, HostTensor, TensorHandle
from armnn.errors import BackendError, MemoryImportError
from armnn.graph import Node, Tensor
from armnn.memory import HOST_ALIGNMENT, Region, aligned_empty
from armnn.sizes import Binding


class Observer(NamedTuple):
    callback: LayerCallback
    wants_outputs: bool


class LinkedStep(NamedTuple):
    function: Function
    backend: str
    task: object  # What an error says was being done.


class Execution:
    """`inputs` and `outputs` name the ports that face the caller. The others have None.

    It is either built whole, or has freed all that it took.
    """

    def __init__(
        self,
        plan: Plan,
        backends: Backends,
        inputs: Sequence[str | None],
        outputs: Sequence[str | None],
        sizes: tuple[int, ...],
        growth: float,
    ) -> None:
        self._plan, self._graph, self._homes = plan, plan.graph, plan.homes
        self._backends = backends
        self.linked: dict[Node, LinkedStep] = {}  # By its start, a partition of one function.
        self._importing = backends.config.import_enabled
        self._exporting = backends.config.export_enabled
        self._memory = memory = ExecutionMemory(plan, backends)
        self.context = memory.context
        self._devices = [each for space, each in memory.owners.items() if space != HOST]
        self._can_move = all(backends.takes_open_sizes(node.backend) for node in plan.graph.nodes)
        self._use_sizes(Binding(plan.assumptions.symbols, sizes))
        try:
            memory.set_up()
            computing = (node for node in plan.graph.nodes if type(node.op) is not Transfer)
            self._functions = {node: self._configure_node(node) for node in computing}
            self._capacities = Capacities(memory.open_handles(), self.context.sizes)
            self._acquire(self._capacities.wanted(self.context.sizes, growth))
            self._steps = list(self._link_partitions())
        except BaseException:
            self.close()
            raise
        handles = self.context.handles
        graph, residents = self._graph, plan.storage.residents
        self._inputs = _copied_ports(graph.inputs, inputs, handles, residents.keys())
        self._outputs = _copied_ports(graph.outputs, outputs, handles, set(residents.values()))
        self._residents = [
            (graph.inputs.index(cache), graph.outputs.index(update), handles[cache])
            for cache, update in residents.items()
        ]

    def resize(self, sizes: tuple[int, ...], growth: float) -> bool:
        """Get ready for other sizes, unless that would move memory under a backend that minds."""
        binding = Binding(self.context.sizes.symbols, sizes)
        capacities = self._capacities.wanted(binding, growth)
        if capacities is not None and not self._can_move:
            return False
        self._use_sizes(binding)
        if capacities is not None:
            self._memory.release()
            self._acquire(capacities)
        return True

    def close(self) -> None:
        self._memory.close()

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

    def _use_sizes(self, binding: Binding) -> None:
        self.context.sizes = binding
        self._output_shapes = [binding.evaluate(tensor.shape) for tensor in self._graph.outputs]
        self.sizes = binding.values

    def _configure_node(self, node: Node) -> Function:
        backend = self._backends.ready[node.backend]
        self._plan.assumptions.guards.cause = f"{node} on {backend.name}"
        with blaming(backend.name, node), self.context.configuring(backend):
            return backend.configure_node(node, self.context)

    def _acquire(self, capacities: list[int] | None) -> None:
        if capacities is not None:
            self._capacities.set(capacities)
        self._memory.acquire()
        self.report = self._memory.report()

    def _bind(self, feeds: Sequence[Any], results: list[Any], adopted: list[TensorHandle]) -> int:
        copied, borrowing = 0, self._memory.borrowing
        for index, handle, name in self._outputs:
            exporting = self._exporting and name is not None
            if results[index] is None:
                shape, dtype = self._output_shapes[index], handle.tensor.dtype
                if exporting:
                    results[index] = aligned_empty(shape, dtype)
                elif handle in borrowing and math.prod(shape) * dtype.itemsize >= LEAST_BORROWED:
                    results[index] = aligned_empty(shape, dtype, HOST_ALIGNMENT)
                    _borrow(handle, results[index], adopted)
                else:
                    results[index] = np.empty(shape, dtype)
            if exporting or type(results[index]) is DeviceBuffer:
                _adopt(handle, results[index], f"output {name!r}", adopted)
        for feed, result, handle in self._residents:
            results[result] = self._lend(feeds[feed], handle)
        for index, handle, name in self._inputs:
            array = np.asarray(feeds[index]) if type(feeds[index]) is Resident else feeds[index]
            if (self._importing and name is not None) or type(array) is DeviceBuffer:
                _adopt(handle, array, f"input {name!r}", adopted)
                continue
            if handle in borrowing and _is_worth_borrowing(array):
                _borrow(handle, array, adopted)
                continue
            try:
                handle.write(array)
            except Exception as error:
                raise explained(error, self._homes[handle.tensor], "copying an input") from error
            if name is not None:
                copied += array.nbytes
        return copied

    def _lend(self, state: object, port: TensorHandle) -> Resident:
        """Give a port the memory of its variable, which moves to the backend if it is not there."""
        space = self._homes[port.tensor]
        if not isinstance(state, Resident) or state.space != space:
            with blaming(space, "holding the state"):
                state = Resident(self._memory.owners[space], space, np.asarray(state))
        state.lend(port)
        return state

    def _collect(self, results: Sequence[Any], adopted: list[TensorHandle]) -> int:
        copied = 0
        for index, handle, name in self._outputs:
            array = results[index]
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
                device.synchronize(self.context)

    def _link_partitions(self) -> Iterator[LinkedStep]:
        def stage(node: Node) -> tuple[str, str | None]:
            """The backend, and for a copy the space that it goes to."""
            return node.backend, self._homes[node.output] if type(node.op) is Transfer else None

        busy = ""  # The device that has work queued.
        for (name, destination), nodes in groupby(self._graph.nodes, stage):
            if busy not in ("", name):
                yield self._wait_for(busy)
            partition = list(nodes)
            steps = self._link(partition)
            yield from steps
            if len(steps) == 1:
                self.linked[partition[0]] = steps[0]
            busy = name if self._backends.is_device(name) else ""
            if destination == HOST:  # Its readers may all have become views, and have no step.
                yield self._wait_for(name)
                busy = ""

    def _wait_for(self, device: str) -> LinkedStep:
        wait = partial(self._backends.ready[device].synchronize, self.context)
        return LinkedStep(wait, device, "running a partition")

    def _link(self, nodes: Sequence[Node]) -> list[LinkedStep]:
        name = nodes[0].backend
        if isinstance(nodes[0].op, Transfer):
            return [LinkedStep(self._transfer(node), name, node) for node in nodes]
        functions = [self._functions[node] for node in nodes]
        task = nodes[0] if len(nodes) == 1 else f"the nodes from {nodes[0]} to {nodes[-1]}"
        with blaming(name, task):
            linked = self._backends.ready[name].link(functions, self.context)
            if linked is None and not all(map(callable, functions)):
                raise BackendError("configure_node must return the function that runs the node")
        if linked is not None:
            return [LinkedStep(linked, name, task)]
        return [LinkedStep(each, name, node) for each, node in zip(functions, nodes, strict=True)]

    def _transfer(self, node: Node) -> Function:
        source, target = (self.context.handles[each] for each in (*node.inputs, node.output))
        if self._homes[node.inputs[0]] == HOST and isinstance(source, HostTensor):
            return lambda: target.write(source.array)
        if self._homes[node.output] == HOST and isinstance(target, HostTensor):
            return lambda: source.read(target.array)
        sender = self._memory.owners[self._homes[node.inputs[0]]]
        staging = np.empty(0)

        def through_host() -> None:
            nonlocal staging  # It must outlive the copy, which may still be under way at the end.
            staging = np.empty(self.context.sizes.evaluate(node.output.shape), node.output.dtype)
            source.read(staging)
            sender.synchronize(self.context)
            target.write(staging)

        return through_host

    @cached_property
    def _single_steps(self) -> list[LinkedStep]:
        return [step for node in self._graph.nodes for step in self._link([node])]

    def _run_observed(self, observer: Observer) -> None:
        self._synchronize()
        for node, step in zip(self._graph.nodes, self._single_steps, strict=True):
            wanted = node.outputs if observer.wants_outputs else ()
            shown = self.context.sizes.evaluate(node)
            outputs = tuple(
                np.empty(each.shape, each.dtype) for each in shown.outputs[: len(wanted)]
            )
            with blaming(node.backend, node):
                seconds = self._backends.ready[node.backend].measure(step.function, self.context)
                for tensor, array in zip(wanted, outputs, strict=True):
                    self.context.handles[tensor].read(array)
            self._synchronize()
            name = "+".join(node.sources)
            observer.callback(
                LayerEvent(name, node.op.label, node.backend, seconds, shown, outputs)
            )


def _copied_ports(
    ports: Sequence[Tensor],
    names: Sequence[str | None],
    handles: Mapping[Tensor, TensorHandle],
    resident: Container[Tensor],
) -> list[tuple[int, TensorHandle, str | None]]:
    return [(i, handles[port], names[i]) for i, port in enumerate(ports) if port not in resident]


def _is_worth_borrowing(array: Any) -> bool:
    flags = array.flags
    return bool(array.nbytes >= LEAST_BORROWED and flags.c_contiguous and flags.aligned)


def _borrow(handle: TensorHandle, array: Any, adopted: list[TensorHandle]) -> None:
    adopted.append(handle)
    handle.attach(Region(array.reshape(-1).view(np.uint8), array.nbytes), 0)


def _adopt(handle: TensorHandle, buffer: Any, port: str, adopted: list[TensorHandle]) -> None:
    adopted.append(handle)
    try:
        handle.adopt(buffer.buffer if type(buffer) is DeviceBuffer else buffer)
    except Exception as error:
        raise MemoryImportError(f"{port} cannot be used in place: {error}") from error
