"""Choosing and starting the backends of one optimised network."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from armnn._plan.options import Settings
from armnn.backend import HOST, GraphConfig, IDeviceBackend
from armnn.errors import ArmnnError, BackendError, BackendUnavailableError, InvalidArgumentError
from armnn.graph import refuse_if
from armnn.memory import ICustomAllocator
from armnn.plugin import Registry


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


def default_order(registry: Registry) -> list[str]:
    return sorted(registry.backends, key=lambda name: (-registry.backends[name].priority, name))


def start_backend(
    kind: type[IDeviceBackend],
    config: GraphConfig,
    options: Mapping[str, Any] | None,
    allocator: ICustomAllocator | None,
    *,
    only_if_default: bool = False,
) -> IDeviceBackend | str:
    """A backend that is ready for use, or the reason why there is none."""
    try:
        backend = kind(config, options)
        if only_if_default and not backend.is_default():
            return "it is used only when asked for by name"
        if not backend.is_backend_supported():
            return backend.unavailable_reason
        if allocator is not None and not (status := backend.use_custom_allocator(allocator)):
            return f"it refused the custom allocator: {status.reason}"
        backend.initialize_backend()
    except (Exception, SystemExit) as error:
        if type(error) is InvalidArgumentError:
            raise
        return f"it failed to start with {type(error).__name__}: {error}"
    return backend


class Backends:
    """`ready` is in order of preference. `absent` says why each other choice cannot be used."""

    def __init__(
        self,
        preferences: Sequence[str] | None,
        registry: Registry,
        allocators: Mapping[str, ICustomAllocator],
        settings: Settings,
    ) -> None:
        self.config = settings.config
        self.memory_managers = registry.memory_managers
        self.order = default_order(registry) if preferences is None else _names(preferences)
        self.ready: dict[str, IDeviceBackend] = {}
        self.absent: dict[str, str] = {}
        installed = f"the installed backends are {', '.join(default_order(registry)) or 'none'}"
        for name, given in settings.backend_options.items():
            unknown = name not in registry.backends and name not in self.order
            refuse_if(unknown, f"backend_options names {name!r}, but {installed}")
            if name in registry.backends and name not in self.order:
                registry.backends[name](self.config, given)  # Checks the options' names.
        for name in self.order:
            outcome: IDeviceBackend | str = f"it is not installed; {installed}"
            if kind := registry.backends.get(name):
                options, allocator = settings.backend_options.get(name), allocators.get(name)
                unasked = preferences is None and not options and allocator is None
                outcome = start_backend(
                    kind, self.config, options, allocator, only_if_default=unasked
                )
            if isinstance(outcome, str):
                self.absent[name] = outcome
            else:
                self.ready[name] = outcome
        self._report_absences(registry, allocators)
        if preferences is None:
            self.order = list(self.ready)
        self.allocators = {name: allocators[name] for name in self.ready if name in allocators}
        self.weights = {name: each.create_weights_manager() for name, each in self.ready.items()}

    def space(self, name: str) -> str:
        return self.ready[name].memory_space

    def is_device(self, name: str) -> bool:
        return self.space(name) != HOST

    def takes_open_sizes(self, name: str) -> bool:
        """Each class says so for itself: a subclass of one that does may expect integers."""
        backend = self.ready[name]
        return "takes_open_sizes" in vars(type(backend)) and backend.takes_open_sizes

    def why_sizes_are_fixed(self) -> str:
        """What keeps every plan from having open sizes, if anything does."""
        if not any(map(self.takes_open_sizes, self.ready)):
            return f"{next(iter(self.ready))} takes no open sizes"
        for name in self.allocators:
            if not self.is_device(name) and not self.takes_open_sizes(name):
                return f"{name} holds the host's memory, and takes no open sizes"
        return ""

    def _report_absences(
        self, registry: Registry, allocators: Mapping[str, ICustomAllocator]
    ) -> None:
        if not self.ready:
            reasons = "".join(f"\n  {name}: {reason}" for name, reason in self.absent.items())
            raise BackendUnavailableError(
                f"no backend can be used:{reasons or ' none is installed; install armnn-cpuref'}"
                f"{registry.skipped}"
            )
        for name, reason in self.absent.items():
            if name not in registry.backends or name in allocators:
                warnings.warn(f"backend {name!r} is left out: {reason}", stacklevel=5)


def _names(preferences: Sequence[str]) -> list[str]:
    if isinstance(preferences, str):
        preferences = preferences.split(",")
    if not isinstance(preferences, Sequence) or not all(isinstance(n, str) for n in preferences):
        raise InvalidArgumentError(f"backends must be a list of names, got {preferences!r}")
    refuse_if(not preferences, "backends is empty; name at least one, or leave it out")
    return list(dict.fromkeys(name.strip() for name in preferences))
