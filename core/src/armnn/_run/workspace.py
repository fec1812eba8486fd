"""The memory of one execution: its graph context, its handles and its configured functions."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import cast

from armnn._plan.backends import Backends, blaming
from armnn._plan.schedule import Schedule
from armnn._plan.transfers import Transfer
from armnn._run.reports import MemoryBlock, MemoryReport
from armnn.backend import (
    HOST,
    Function,
    IDeviceBackend,
    MemoryManagerContext,
    PlanContext,
    TensorHandle,
    WeightsManagerContext,
)
from armnn.errors import BackendError
from armnn.graph import Node, Tensor
from armnn.memory import MemoryGroup


class Workspace:
    """It is either built whole, or has freed all that it took."""

    def __init__(self, schedule: Schedule, backends: Backends) -> None:
        self._schedule, self._backends = schedule, backends
        graph = schedule.graph
        busy, spaces = {node.backend for node in graph.nodes}, set(schedule.homes.values())
        # One backend's manager holds the arena of each space: one with a custom allocator if any.
        self.owners: dict[str, IDeviceBackend] = {}
        for name in sorted(
            backends.ready, key=lambda n: (n not in backends.allocators, n not in busy)
        ):
            if backends.space(name) in spaces:
                self.owners.setdefault(backends.space(name), backends.ready[name])
        used = [b for b in backends.ready.values() if b.name in busy or b in self.owners.values()]
        self.context = PlanContext(used)
        self.context.set_config(backends.config)
        self.functions: dict[Node, Function] = {}
        self._memory: dict[str, MemoryManagerContext] = {}
        self._cleanup = ExitStack()
        self._cleanup.callback(self.context.close)
        try:
            for backend in used:
                with blaming(backend.name, "setting up"):
                    self._set_up(backend)
            self._create_handles()
            self._record_lifetimes()
            self._configure()
            self._acquire()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._cleanup.close()
        self.context.handles.clear()
        self.functions.clear()

    def report(self) -> MemoryReport:
        between = [entry.cross_mm for entry in self._memory.values() if entry.cross_mm]
        within = [entry.intra_mm for entry in self._memory.values() if entry.intra_mm]
        ports = (self.context.handles[tensor].region for tensor in self._ports)
        return MemoryReport(
            sum(manager.pool_manager.size for manager in between),
            sum(manager.lifetime_manager.lower_bound() for manager in between),
            sum(manager.pool_manager.size for manager in within)
            + sum(region.size for region in ports if region),
            blocks=tuple(self._blocks()),
        )

    @property
    def _ports(self) -> tuple[Tensor, ...]:
        return (*self._schedule.graph.inputs, *self._schedule.graph.outputs)

    def _set_up(self, backend: IDeviceBackend) -> None:
        context, name = self.context, backend.name
        context.insert_weights_management_ctx(
            WeightsManagerContext(name, self._backends.weights[name])
        )
        if make_manager := self._backends.memory_managers.get(name):
            manager = make_manager(backend.backend_allocator())
            context.insert_memory_management_ctx(MemoryManagerContext.of(name, manager))
        backend.setup_backend_context(context)
        entry = context.memory_management_ctx(name)
        if not (entry and entry.intra_mm and entry.cross_group):
            raise BackendError("setup_backend_context must insert a whole MemoryManagerContext")
        self._memory[name] = entry
        context.scratch_groups[name] = MemoryGroup(entry.intra_mm)

    def _create_handles(self) -> None:
        handles, aliases = self.context.handles, self._schedule.aliases
        for tensor in (*self._ports, *self._schedule.lifetimes, *aliases):
            backend, alias = self._owner(tensor), aliases.get(tensor)
            with blaming(backend.name, tensor):
                if alias is None:
                    handle = backend.create_tensor(tensor)
                elif alias.coords is None:
                    handle = backend.create_tensor(tensor).share(handles[alias.parent])
                else:
                    part = backend.create_subtensor(
                        handles[alias.parent], tensor.shape, alias.coords
                    )
                    handle = cast("TensorHandle", part)
                handle.context = self.context
            handles[tensor] = handle
        config = self._backends.config
        for tensor in self._ports:
            on_device = self._schedule.homes[tensor] != HOST
            handles[tensor].rebindable = on_device or config.import_enabled or config.export_enabled

    def _record_lifetimes(self) -> None:
        """A step's outputs start before its inputs end, so the two never share memory."""
        starting, ending = defaultdict(list), defaultdict(list)
        for tensor, (first, last) in self._schedule.lifetimes.items():
            starting[first].append(tensor)
            ending[last].append(tensor)
        for step in range(len(self._schedule.graph.nodes)):
            for tensor in starting[step]:
                self.context.handles[tensor].join(self._arena(tensor))
            for tensor in ending[step]:
                self.context.handles[tensor].allocate()

    def _configure(self) -> None:
        for node in self._schedule.graph.nodes:
            if not isinstance(node.op, Transfer):
                backend = self._backends.ready[node.backend]
                with blaming(backend.name, node), self.context.configuring(backend):
                    self.functions[node] = backend.configure_node(node, self.context)

    def _acquire(self) -> None:
        with blaming(" and ".join(self._memory), "allocating working memory"):
            for tensor in self._ports:
                self._cleanup.callback(self.context.handles[tensor].free)
                self.context.handles[tensor].allocate()
            self.context.finalize()
            for name, entry in self._memory.items():
                holder = entry.manager or cast("MemoryGroup", entry.cross_group)
                for each in (holder, self.context.scratch_groups[name]):
                    each.acquire()
                    self._cleanup.callback(each.release)

    def _owner(self, tensor: Tensor) -> IDeviceBackend:
        return self.owners[self._schedule.homes[tensor]]

    def _arena(self, tensor: Tensor) -> MemoryGroup:
        return cast("MemoryGroup", self._memory[self._owner(tensor).name].cross_group)

    def _blocks(self) -> Iterator[MemoryBlock]:
        blob_starts: dict[MemoryGroup, list[int]] = {}  # As if the blobs lay end to end.
        for tensor, steps in self._schedule.lifetimes.items():
            arena = self._arena(tensor)
            if arena not in blob_starts:
                sizes = arena.manager.lifetime_manager.blob_sizes()
                blob_starts[arena] = [0, *itertools.accumulate(sizes)]
            blob, offset = arena.mappings[self.context.handles[tensor]]
            offset += blob_starts[arena][blob]
            yield MemoryBlock(tensor.name, self._owner(tensor).name, *steps, offset, tensor.nbytes)
