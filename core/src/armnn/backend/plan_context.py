"""The context that `configure_node` is given: where a node's tensors, scratch and weights are."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import DTypeLike

from armnn.backend.context import GraphContext
from armnn.backend.digests import Digests
from armnn.backend.handle import HostTensor, TensorHandle
from armnn.errors import BackendError
from armnn.graph import Array, Constant, Shape, Tensor
from armnn.memory import MemoryGroup

if TYPE_CHECKING:
    from armnn.backend.interface import IDeviceBackend


class PlanContext(GraphContext):
    """Weights have memory at once. All other handles get theirs just before `link`."""

    def __init__(
        self, backends: Iterable["IDeviceBackend"] = (), digests: Digests | None = None
    ) -> None:
        super().__init__(backends)
        self.handles: dict[Tensor, TensorHandle] = {}
        self.scratch_groups: dict[str, MemoryGroup] = {}
        self.scratch_by_node: list[list[TensorHandle]] = []
        self.weight_keys: dict[TensorHandle, Hashable] = {}  # With `digests`, each key is one.
        self._digests = digests
        self._backend: IDeviceBackend | None = None
        self._weight_claims = ExitStack()

    @property
    def scratch_handles(self) -> list[TensorHandle]:
        return [handle for handles in self.scratch_by_node for handle in handles]

    def handle(self, tensor: Tensor) -> TensorHandle:
        """The handle of a node's input or output. A constant is uploaded, once, as it is."""
        if tensor.constant:
            return self._shared_weights(tensor.constant.key, tensor.constant.read)
        return self.handles[tensor]

    def host(self, tensor: Tensor) -> HostTensor:
        """`handle`, for a backend in host memory."""
        return cast("HostTensor", self.handle(tensor))

    def packed(
        self, layout: Hashable, pack: Callable[..., Array], *sources: Tensor
    ) -> TensorHandle:
        """`pack(*values of the constant sources)`, made once for all plans and threads.

        `layout` must identify everything else that decides the result.
        """
        constants = [_constant_of(source) for source in sources]
        uid = (layout, *(constant.key for constant in constants))
        return self._shared_weights(uid, lambda: pack(*(each.read() for each in constants)))

    def packed_host(
        self, layout: Hashable, pack: Callable[..., Array], *sources: Tensor
    ) -> HostTensor:
        """`packed`, for a backend in host memory."""
        return cast("HostTensor", self.packed(layout, pack, *sources))

    def stored_weights(
        self, digest: str, tensor: Tensor, fill: Callable[[HostTensor], None]
    ) -> TensorHandle:
        """The runtime claims a stored plan's weights with this."""
        backend = self._current()
        return self._claim(digest, lambda: self._weights_handle(backend, tensor, fill))

    def scratch(self, shape: Shape, dtype: DTypeLike = np.uint8) -> TensorHandle:
        """Memory that the node being configured may use while it runs. It starts as garbage."""
        backend = self._current()
        handle = self.create_tensor(backend, Tensor(shape, dtype))
        handle.join(self.scratch_groups[backend.name])
        self.scratch_by_node[-1].append(handle)
        return handle

    def create_tensor(self, backend: "IDeviceBackend", tensor: Tensor) -> TensorHandle:
        handle = backend.create_tensor(tensor)
        handle.context = self
        return handle

    @contextmanager
    def configuring(self, backend: "IDeviceBackend") -> Iterator[None]:
        """The runtime wraps each `configure_node` in this."""
        self._backend = backend
        self.scratch_by_node.append([])
        try:
            yield
        finally:
            self._backend = None
            for handle in reversed(self.scratch_by_node[-1]):
                handle.allocate()

    def close(self) -> None:
        with ExitStack() as steps:
            steps.callback(super().close)
            steps.push(self._weight_claims)
            for group in self.scratch_groups.values():
                steps.callback(group.release)

    def _current(self) -> "IDeviceBackend":
        if self._backend is None:
            raise BackendError("weights and scratch can be asked for only in configure_node")
        return self._backend

    def _shared_weights(self, uid: Hashable, make: Callable[[], Array]) -> TensorHandle:
        backend = self._current()
        if self._digests is not None:
            uid, make = self._digests.identify((backend.name, uid), make)

        def upload() -> TensorHandle:
            array = make()
            tensor = Tensor(array.shape, array.dtype)
            return self._weights_handle(backend, tensor, lambda handle: handle.write(array))

        return self._claim(uid, upload)

    def _weights_handle(
        self, backend: "IDeviceBackend", tensor: Tensor, fill: Callable[[Any], None]
    ) -> TensorHandle:
        handle = self.create_tensor(backend, tensor)
        with ExitStack() as undo:
            undo.callback(handle.free)
            handle.allocate()
            fill(handle)
            backend.synchronize(self)
            undo.pop_all()
        handle.context = None  # Weights outlive the execution that first needed them.
        return handle

    def _claim(self, uid: Hashable, make: Callable[[], TensorHandle]) -> TensorHandle:
        manager = self._weights[self._current().name].manager
        handle = manager.acquire(uid, make)
        self._weight_claims.callback(manager.release, uid)
        self.weight_keys[handle] = uid
        return handle


def _constant_of(tensor: Tensor) -> Constant:
    if tensor.constant is None:
        raise BackendError(
            f"{tensor} is not a constant, so it cannot be packed; decline it in validate_node"
        )
    return tensor.constant
