"""Checks that call a backend's methods directly."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import attrs
import numpy as np

from armnn._plan.placement import objection_in
from armnn.backend import IDeviceBackend, PlanContext, TensorHandle
from armnn.graph import Array, Node, Operator, Tensor
from armnn.memory import WeightsManager
from armnn.testing._harness import Harness
from armnn.testing._outcome import require
from armnn.testing._reference import require_same
from armnn.testing._watch import Watch

_SHAPE = (4, 2, 128)  # Its rows start at any alignment that a device may need.


@attrs.frozen
class _UnknownOperator(Operator):
    def infer(self, x: Tensor) -> Tensor:
        return x.like()


def _declines_unknown_operators(harness: Harness) -> None:
    x = Tensor(_SHAPE, np.float32)
    status = harness.new_backend().validate_node(Node(_UnknownOperator(), (x,), (x.like(),)))
    require(objection_in(status), "it accepts an operator that it cannot know")


def _releases_any_context(harness: Harness) -> None:
    backend, used = harness.new_backend(), PlanContext()
    backend.release_backend_context(PlanContext())
    backend.setup_backend_context(used)
    backend.release_backend_context(used)
    backend.release_backend_context(used)


def _makes_new_managers(harness: Harness) -> None:
    backend = harness.new_backend()
    first, second = backend.create_weights_manager(), backend.create_weights_manager()
    require(isinstance(first, WeightsManager), f"create_weights_manager gave {first!r}")
    require(first is not second, "two networks would share one weights manager")
    with _context(backend) as one, _context(backend) as other:
        entries = [each.memory_management_ctx(harness.name) for each in (one, other)]
        groups = {entry.cross_group for entry in entries if entry and entry.cross_group}
        require(len(groups) == 2, "each context needs a MemoryManagerContext of its own")


def _copies_in_and_out(harness: Harness) -> None:
    backend = harness.new_backend()
    with _context(backend) as context, Watch(backend).watching() as watch, ExitStack() as cleanup:
        handle = context.create_tensor(backend, Tensor(_SHAPE, np.float32))
        require(not watch.regions, "create_tensor must not allocate")
        cleanup.callback(handle.free)
        handle.allocate()
        for array in (_counting(), _counting()[::-1, :, ::-1], np.asfortranarray(_counting())):
            handle.write(array)
            require_same("the copy", _read(backend, handle, np.empty_like(array)), array)


def _makes_subtensors(harness: Harness) -> None:
    backend, shape = harness.new_backend(), (2, *_SHAPE[1:])
    require(backend.create_subtensor(None, shape, (0, 0, 0)) is None, "no parent must give None")
    with _context(backend) as context, ExitStack() as cleanup:
        parent = context.create_tensor(backend, Tensor(shape, np.float32))
        part = backend.create_subtensor(parent, shape, (2, 0, 0), extend_parent=True)
        require(part and parent.tensor.shape == _SHAPE, "extend_parent must enlarge the parent")
        assert part
        part.context = context
        cleanup.callback(parent.free)
        parent.allocate()
        array = _counting()
        parent.write(array)
        require_same("the sub-tensor", _read(backend, part, np.empty_like(array[2:])), array[2:])


def _acquires_again(harness: Harness) -> None:
    backend = harness.new_backend()
    with _context(backend) as context:
        entry = context.memory_management_ctx(harness.name)
        assert entry and entry.cross_group
        holder = entry.manager or entry.cross_group
        handle = context.create_tensor(backend, Tensor(_SHAPE, np.float32))
        handle.join(entry.cross_group)
        handle.allocate()
        for _ in range(2):
            with Watch(backend).watching(), ExitStack() as cleanup:
                if entry.manager is None:
                    context.finalize()
                    cleanup.callback(entry.cross_group.manager.clear)
                holder.acquire()
                cleanup.callback(holder.release)
                array = _counting()
                handle.write(array)
                require_same("the copy", _read(backend, handle, np.empty_like(array)), array)


@contextmanager
def _context(backend: IDeviceBackend) -> Iterator[PlanContext]:
    context = PlanContext([backend])
    try:
        backend.setup_backend_context(context)
        yield context
    finally:
        context.close()


def _counting() -> Array:
    return np.arange(np.prod(_SHAPE), dtype=np.float32).reshape(_SHAPE)


def _read(backend: IDeviceBackend, handle: TensorHandle, out: Array) -> Array:
    assert handle.context
    handle.read(out)
    backend.synchronize(handle.context)
    return out


CHECKS: dict[str, Callable[[Harness], None]] = {
    "lifecycle, an unknown operator is declined": _declines_unknown_operators,
    "lifecycle, releasing any context is harmless": _releases_any_context,
    "lifecycle, managers are never shared": _makes_new_managers,
    "memory, a handle copies arrays of any strides": _copies_in_and_out,
    "memory, a sub-tensor lies in its parent": _makes_subtensors,
    "memory, a manager acquires and releases twice": _acquires_again,
}
