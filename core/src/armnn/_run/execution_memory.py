"""The memory of one execution: its graph context, its handles, and the pools that they lie in."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import cast

from armnn._plan.backends import Backends, blaming
from armnn._plan.plan import Plan
from armnn._run.reports import MemoryBlock, MemoryReport
from armnn.backend import (
    HOST,
    HostTensor,
    IDeviceBackend,
    MemoryManagerContext,
    PlanContext,
    TensorHandle,
    WeightsManagerContext,
)
from armnn.errors import BackendError
from armnn.graph import Tensor
from armnn.memory import MemoryGroup

LEAST_BORROWED = 256 << 10  # Bytes. A smaller array is sooner copied than pointed to.


class ExecutionMemory:
    """After `set_up`, nodes may be configured. After `acquire`, every handle has its place."""

    def __init__(self, plan: Plan, backends: Backends) -> None:
        self._plan, self._backends = plan, backends
        ports = (*plan.graph.inputs, *plan.graph.outputs)
        self._ports = [tensor for tensor in ports if tensor not in plan.storage.aliases]
        self._residents = plan.storage.residents
        busy = {node.backend for node in plan.graph.nodes}
        self.owners = _choose_owners(backends, busy, plan)
        owners = self.owners.values()
        self._used = [b for b in backends.ready.values() if b.name in busy or b in owners]
        self.context = PlanContext(self._used, backends.digests)
        self.context.set_config(backends.config)
        self._entries: dict[str, MemoryManagerContext] = {}
        self._acquired = ExitStack()
        self._follows_moves = all(
            backends.takes_open_sizes(each.name) and not backends.is_device(each.name)
            for each in self._used
        )
        self.borrowing: set[TensorHandle] = set()  # Ports that may lie in a large array, uncopied.

    def set_up(self) -> None:
        for backend in self._used:
            with blaming(backend.name, "setting up"):
                self._set_up(backend)
        self._create_handles()
        self._record_lifetimes()

    def open_handles(self) -> list[TensorHandle]:
        """Those that have memory of their own, of a size that differs from run to run."""
        ports = (self.context.handles[tensor] for tensor in self._ports)
        roots = (self.context.handles[tensor] for tensor in self._plan.storage.lifetimes)
        handles = (*ports, *roots, *self.context.scratch_handles)
        return [each for each in handles if each.tensor.is_open]

    def acquire(self) -> None:
        """Each backend's memory manager allocates its pools, for the handles' capacities."""
        self.context.allocations += 1
        with blaming(" and ".join(self._entries), "allocating working memory"):
            for tensor in self._ports:
                self._acquired.callback(self.context.handles[tensor].free)
                self.context.handles[tensor].allocate()
            for name, entry in self._entries.items():
                for each in (entry, self.context.scratch_groups[name]):
                    each.acquire()
                    self._acquired.callback(each.release)

    def release(self) -> None:
        self._acquired.close()

    def close(self) -> None:
        with ExitStack() as steps:
            steps.callback(self.context.handles.clear)
            steps.callback(self.context.close)
            self.release()

    def report(self) -> MemoryReport:
        between = [entry.cross_mm for entry in self._entries.values() if entry.cross_mm]
        within = [entry.intra_mm for entry in self._entries.values() if entry.intra_mm]
        ports = (self.context.handles[t].region for t in self._ports if t not in self._residents)
        return MemoryReport(
            sum(manager.pool_manager.size for manager in between),
            sum(manager.lifetime_manager.lower_bound() for manager in between),
            sum(manager.pool_manager.size for manager in within)
            + sum(region.size for region in ports if region),
            blocks=tuple(self._blocks()),
        )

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
        self._entries[name] = entry
        context.scratch_groups[name] = MemoryGroup(entry.intra_mm)

    def _create_handles(self) -> None:
        handles, storage = self.context.handles, self._plan.storage
        for tensor in (*self._ports, *storage.lifetimes, *storage.aliases):
            backend, alias = self._owner(tensor), storage.aliases.get(tensor)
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
            is_lent = self._plan.homes[tensor] != HOST or tensor in self._residents
            handles[tensor].rebindable = is_lent or config.import_enabled or config.export_enabled
        self.borrowing = {handles[tensor] for tensor in self._ports if self._may_borrow(tensor)}
        for handle in self.borrowing:
            handle.rebindable = True

    def _may_borrow(self, port: Tensor) -> bool:
        """Backends that take open sizes expect their tensors to move. Others might not."""
        may_be_large = port.is_open or port.nbytes >= LEAST_BORROWED
        is_plain = type(self.context.handles[port]) is HostTensor and not self._backends.allocators
        return may_be_large and is_plain and self._follows_moves

    def _record_lifetimes(self) -> None:
        """A step's outputs start before its inputs end, so the two never share memory."""
        starting, ending = defaultdict(list), defaultdict(list)
        for tensor, (first, last) in self._plan.storage.lifetimes.items():
            starting[first].append(tensor)
            ending[last].append(tensor)
        for step in range(self._plan.storage.step_count):
            for tensor in starting[step]:
                self.context.handles[tensor].join(self._arena(tensor))
            for tensor in ending[step]:
                self.context.handles[tensor].allocate()

    def _owner(self, tensor: Tensor) -> IDeviceBackend:
        return self.owners[self._plan.homes[tensor]]

    def _arena(self, tensor: Tensor) -> MemoryGroup:
        return cast("MemoryGroup", self._entries[self._owner(tensor).name].cross_group)

    def _blocks(self) -> Iterator[MemoryBlock]:
        blob_starts: dict[MemoryGroup, Sequence[int]] = {}  # As if the blobs lay end to end.
        for tensor, steps in self._plan.storage.lifetimes.items():
            arena, handle = self._arena(tensor), self.context.handles[tensor]
            if arena not in blob_starts:
                sizes = arena.manager.lifetime_manager.blob_sizes()
                blob_starts[arena] = [0, *itertools.accumulate(sizes)]
            blob, offset = arena.mappings[handle]
            offset += blob_starts[arena][blob]
            yield MemoryBlock(
                tensor.name, self._owner(tensor).name, *steps, offset, handle.capacity
            )


def _choose_owners(backends: Backends, busy: set[str], plan: Plan) -> dict[str, IDeviceBackend]:
    """One backend's manager holds the arena of each space: one with a custom allocator if any."""

    def rank(name: str) -> tuple[bool, ...]:
        is_unfit = bool(plan.assumptions.symbols) and not backends.takes_open_sizes(name)
        return name not in backends.allocators, is_unfit, name not in busy

    spaces = set(plan.homes.values())
    owners: dict[str, IDeviceBackend] = {}
    for name in sorted(backends.ready, key=rank):
        if backends.space(name) in spaces:
            owners.setdefault(backends.space(name), backends.ready[name])
    return owners
