"""Choosing and starting the backends of one optimised network."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from armnn._load.options import Settings
from armnn._plan.backends import Backends
from armnn.backend import GraphConfig, IDeviceBackend
from armnn.errors import BackendUnavailableError, InvalidArgumentError
from armnn.graph import refuse_if
from armnn.memory import ICustomAllocator
from armnn.plugin import Registry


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


def start_backends(
    preferences: Sequence[str] | None,
    registry: Registry,
    allocators: Mapping[str, ICustomAllocator],
    settings: Settings,
) -> Backends:
    order = default_order(registry) if preferences is None else _names(preferences)
    installed = f"the installed backends are {', '.join(default_order(registry)) or 'none'}"
    for name, given in settings.backend_options.items():
        unknown = name not in registry.backends and name not in order
        refuse_if(unknown, f"backend_options names {name!r}, but {installed}")
        if name in registry.backends and name not in order:
            registry.backends[name](settings.config, given)  # Checks the options' names.
    ready: dict[str, IDeviceBackend] = {}
    absent: dict[str, str] = {}
    for name in order:
        outcome: IDeviceBackend | str = f"it is not installed; {installed}"
        if kind := registry.backends.get(name):
            options, allocator = settings.backend_options.get(name), allocators.get(name)
            unasked = preferences is None and not options and allocator is None
            outcome = start_backend(
                kind, settings.config, options, allocator, only_if_default=unasked
            )
        if isinstance(outcome, str):
            absent[name] = outcome
        else:
            ready[name] = outcome
    if not ready:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in absent.items())
        raise BackendUnavailableError(
            f"no backend can be used:{reasons or ' none is installed; install armnn-cpuref'}"
            f"{registry.skipped}"
        )
    for name, reason in absent.items():
        if name not in registry.backends or name in allocators:
            warnings.warn(f"backend {name!r} is left out: {reason}", stacklevel=4)
    return Backends(
        settings.config,
        list(ready) if preferences is None else order,
        ready,
        absent,
        {name: allocators[name] for name in ready if name in allocators},
        {name: backend.create_weights_manager() for name, backend in ready.items()},
        registry.memory_managers,
    )


def _names(preferences: Sequence[str]) -> list[str]:
    if isinstance(preferences, str):
        preferences = preferences.split(",")
    if not isinstance(preferences, Sequence) or not all(isinstance(n, str) for n in preferences):
        raise InvalidArgumentError(f"backends must be a list of names, got {preferences!r}")
    refuse_if(not preferences, "backends is empty; name at least one, or leave it out")
    return list(dict.fromkeys(name.strip() for name in preferences))
