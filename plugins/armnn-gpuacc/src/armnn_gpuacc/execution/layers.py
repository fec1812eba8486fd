"""The functions that GpuAcc hands to the runtime."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import NamedTuple, TypeAlias

import attrs
import numpy as np
import pyopencl as cl

from armnn.backend import GraphContext, PlanContext, TensorHandle
from armnn.graph import Array, Node, Tensor
from armnn.sizes import Binding
from armnn_gpuacc.device import Stream, backend_error, driver_errors, require_driver, transfer
from armnn_gpuacc.execution.arguments import ArgumentTable
from armnn_gpuacc.execution.command import Command, CommandList
from armnn_gpuacc.execution.faults import Faults
from armnn_gpuacc.execution.megakernel import Megakernel, MegakernelProgram
from armnn_gpuacc.execution.places import Location, TableLocation, TensorLocation
from armnn_gpuacc.launch import FaultReport, HostTable, Launch

_MOST_SCHEDULES = 64
_Ports: TypeAlias = Mapping[int, tuple[TensorHandle, ...]]


@attrs.frozen(eq=False)
class LoweredNode:
    """A node's launches, and the handles of their tensors."""

    label: str
    launches: Sequence[Launch]
    handles: Mapping[Tensor, TensorHandle]
    reports: Sequence[FaultReport]
    context: GraphContext

    @classmethod
    def of(cls, node: Node, launches: Sequence[Launch], context: PlanContext) -> LoweredNode:
        arguments = (argument for launch in launches for argument in launch.arguments)
        handles, reports = {}, []
        for tensor in dict.fromkeys(x for x in arguments if isinstance(x, Tensor)):
            if isinstance(tensor, FaultReport):
                reports.append(tensor)
            elif tensor.is_constant or tensor in node.inputs or tensor in node.outputs:
                handles[tensor] = context.handle(tensor)
            elif not isinstance(tensor, HostTable):
                handles[tensor] = context.scratch(tensor.shape, tensor.dtype)
        if not (view := context.handle(node.outputs[0]).view).is_dense:
            launches = [x.with_row_gap(view.strides[-2] - view.shape[-1]) for x in launches]
        return cls(str(node), launches, handles, reports, context)

    def __call__(self) -> None:
        LinkedNodes([self], self.context)()


class LinkedNodes:
    """Calling it queues every launch, and waits for none."""

    def __init__(self, layers: Sequence[LoweredNode], context: GraphContext) -> None:
        self._context, self._stream = context, Stream.of(context)
        reports = {report: layer.label for layer in layers for report in layer.reports}
        self._faults = Faults(reports, context) if reports else None
        self._places: dict[TensorHandle | Tensor, Location] = {}
        self._steps = [(layer, launch) for layer in layers for launch in layer.launches]
        launches, device = [launch for _, launch in self._steps], self._stream.device
        with driver_errors("set up its kernels"):
            rows = [(launch, partial(self._place, layer)) for layer, launch in self._steps]
            self._table = ArgumentTable(rows, context.sizes)
            self._merger = (
                MegakernelProgram(launches, self._table, self._stream) if device.takes_ptx else None
            )
            # By which launches run, how, and after which ports: sizes that recur find theirs ready.
            self._schedules: dict[Hashable, _Schedule] = {}
            self._sizes = Binding()
        self._get_ready()

    def __call__(self) -> None:
        self._get_ready()
        if self._faults:
            self._faults.clear()
        for ports, commands in self._schedule.lists:
            for handle in ports:
                self._stream.await_upload(handle.root, self._port_ends[handle])
            commands()
        if self._faults:
            self._faults.collect()

    def measure(self) -> float:
        """Run to the end, and give the seconds that the kernels took by the device's clock."""
        self._get_ready()
        if self._faults:
            self._faults.clear()
        self._stream.synchronize()
        queue = self._stream.profiled_queue
        with driver_errors("time its kernels"), ExitStack() as waiting:
            waiting.callback(queue.finish)
            events = [command.enqueue_with_event(queue) for command in self._schedule.commands]
            if events:  # On PoCL, `finish` can return before their times are in.
                cl.wait_for_events(events)
        if self._faults:
            self._faults.collect()
            self._stream.synchronize()
        return 1e-9 * sum(event.profile.end - event.profile.start for event in events)

    def _get_ready(self) -> None:
        require_driver()
        try:
            if self._sizes is not self._context.sizes:
                self._resize()
            elif moved := self._table.follow_moves(self._sizes):
                for command in self._schedule.commands:
                    if not moved.isdisjoint(command.places):
                        command.update()
            if self._merger:
                self._merger.send_table()
        except BaseException as error:
            self._sizes = Binding()  # It is half done, so the next run starts over.
            self._schedules.clear()
            if isinstance(error, cl.Error):
                raise backend_error(error.code, "set its kernels' arguments") from error
            raise

    def _resize(self) -> None:
        self._sizes = self._context.sizes
        if self._table.resize(self._sizes) or len(self._schedules) > _MOST_SCHEDULES:
            self._schedules.clear()
        ranges = self._table.ranges
        is_small = ranges <= self._merger.limits if self._merger else ranges == 0
        large_ports = self._large_ports()
        self._port_ends = {
            handle: self._sizes.evaluate(handle.view.offset + handle.nbytes)
            for handles in large_ports.values()
            for handle in handles
        }
        key = tuple(large_ports.items()), (ranges > 0).tobytes(), is_small.tobytes()
        is_new = key not in self._schedules
        if is_new:
            self._schedules[key] = self._new_schedule(is_small, large_ports)
        self._schedule = self._schedules[key]
        for command in self._schedule.commands:
            command.update(all_of_them=is_new)

    def _large_ports(self) -> _Ports:
        """By row, the inputs and outputs that may still be arriving, a piece at a time."""
        return {
            row: large
            for row, handles in self._ports.items()
            if (large := tuple(x for x in handles if x.root.capacity >= transfer.LEAST_BYTES))
        }

    @cached_property
    def _ports(self) -> dict[int, list[TensorHandle]]:
        ports = defaultdict(list)
        for row, parameters in enumerate(self._table.parameters):
            for _, _, place, _ in parameters:
                if isinstance(place, TensorLocation) and place.moves:
                    ports[row].append(place.handle)
        return ports

    def _new_schedule(self, is_small: Array, ports: _Ports) -> _Schedule:
        commands: list[Command] = []
        rows: list[int] = np.flatnonzero(self._table.ranges).tolist()
        for are_small, run in groupby(rows, lambda row: is_small[row] and row not in ports):
            if are_small and self._merger:
                commands += map(self._command, self._merger.groups_of(list(run)))
            else:
                commands += (self._command([row]) for row in run)
        starts = [at for at, command in enumerate(commands) if not at or command.rows[0] in ports]
        lists = [
            (
                ports.get(commands[start].rows[0], ()),
                CommandList(commands[start:stop], self._stream.queue),
            )
            for start, stop in pairwise([*starts, len(commands)])
        ]
        return _Schedule(commands, lists)

    def _command(self, rows: Sequence[int]) -> Command:
        first = rows[0]
        layer, launch = self._steps[first]
        if len(rows) > 1 and self._merger:
            return Megakernel(f"the layers from {layer.label}", self._merger, rows)
        kernel = cl.Kernel(self._stream.device.programs.build(launch.source), launch.kernel)
        size = self._table.ranges[first : first + 1]
        return Command(layer.label, kernel, self._table, rows, size, *launch.local_size)

    def _place(self, layer: LoweredNode, tensor: Tensor) -> Location:
        key = layer.handles.get(tensor, tensor)
        if key not in self._places:
            if isinstance(key, TensorHandle):
                self._places[key] = TensorLocation(key)
            elif isinstance(key, HostTable):
                self._places[key] = TableLocation(key, self._stream.device.context)
            else:
                assert self._faults and isinstance(key, FaultReport)
                self._places[key] = Location(*self._faults.locate(key))
        return self._places[key]


class _Schedule(NamedTuple):
    commands: Sequence[Command]
    lists: Sequence[tuple[Sequence[TensorHandle], CommandList]]
    """Each with the ports that it must wait for."""
