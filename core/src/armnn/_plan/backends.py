"""The backends that plans are made for, and saying which of them failed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import attrs

from armnn.backend import HOST, GraphConfig, IDeviceBackend, TensorHandle
from armnn.backend.digests import Digests
from armnn.errors import ArmnnError, BackendError
from armnn.memory import BaseMemoryManager, IAllocator, ICustomAllocator, WeightsManager


@contextmanager
def blaming(backend: str, task: object) -> Iterator[None]:
    """Say which backend failed, and at what."""
    try:
        yield
    except Exception as error:
        raise explained(error, backend, task) from error


def explained(error: Exception, backend: str, task: object) -> ArmnnError:
    if isinstance(error, ArmnnError):
        return type(error)(f"{task} on {backend}: {error}")
    return BackendError(f"{task} on {backend} failed with {type(error).__name__}: {error}")


@attrs.frozen(eq=False)
class Backends:
    """Those of one optimised network. Each mapping is by a backend's name."""

    config: GraphConfig
    order: Sequence[str]  # The user's preference, which may name some that cannot be used.
    ready: Mapping[str, IDeviceBackend]
    absent: Mapping[str, str]  # Why each of the others cannot be used.
    allocators: Mapping[str, ICustomAllocator]
    weights: Mapping[str, WeightsManager[TensorHandle]]
    memory_managers: Mapping[str, Callable[[IAllocator], BaseMemoryManager]]
    digests: Digests | None = None  # Of the weights, where plans are stored.

    def space(self, name: str) -> str:
        return self.ready[name].memory_space

    def is_device(self, name: str) -> bool:
        return self.space(name) != HOST

    def takes_open_sizes(self, name: str) -> bool:
        """Each class says so for itself: a subclass of one that does may expect integers."""
        backend = self.ready[name]
        return "takes_open_sizes" in vars(type(backend)) and backend.takes_open_sizes

    def saves_functions(self, name: str) -> bool:
        return "save_linked" in vars(type(self.ready[name])) and not self.is_device(name)

    def takes_stored_nodes(self, name: str) -> bool:
        own = vars(type(self.ready[name]))
        return bool(own.get("takes_stored_nodes")) and not self.is_device(name)

    def why_sizes_are_fixed(self) -> str:
        """What keeps every plan from having open sizes, if anything does."""
        if not any(map(self.takes_open_sizes, self.ready)):
            return f"{next(iter(self.ready))} takes no open sizes"
        for name in self.allocators:
            if not self.is_device(name) and not self.takes_open_sizes(name):
                return f"{name} holds the host's memory, and takes no open sizes"
        return ""
