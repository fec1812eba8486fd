"""The steps from a model file to a session."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Self, Unpack

import attrs

from armnn._load.backends import default_order, start_backend
from armnn._load.model import Model
from armnn._load.optimized import OptimizedNetwork
from armnn._load.options import LimitsLike, Options, Settings, as_limits
from armnn._load.reading import Source, is_source, open_model
from armnn._plan.backends import blaming
from armnn._process import collecting_no_garbage
from armnn._run.session import Session
from armnn._saved.format import SavedNetworkReader
from armnn.backend import GraphConfig
from armnn.errors import ArmnnError, InvalidArgumentError
from armnn.graph import Limits, refuse_if
from armnn.memory import ICustomAllocator
from armnn.plugin import Plugin, Registry
from armnn.reader import ReadOptions

if TYPE_CHECKING:
    from armnn.network import Network


@attrs.frozen
class BackendInfo:
    """An installed backend, and whether it can run here."""

    name: str
    is_default: bool  # Whether it is tried when no backends are named.
    problem: str  # Why it cannot be used, if it cannot.
    device: str = ""  # What it runs on, if it says.


class Runtime:
    """Holds the plugins, the custom allocators and the loaded networks. No state outlives it.

    `plugins` are modules or objects with hooks, to use beside the installed ones.
    """

    def __init__(
        self,
        custom_allocators: Mapping[str, ICustomAllocator] | None = None,
        *,
        plugins: Iterable[object] = (),
    ) -> None:
        with collecting_no_garbage():
            self._registry = Registry(plugins)
        given = custom_allocators or {}
        refuse_if(
            not isinstance(given, Mapping), "custom_allocators must be a dict by backend name"
        )
        for name, allocator in given.items():
            if not isinstance(allocator, ICustomAllocator):
                raise InvalidArgumentError(
                    f"the allocator for {name!r} must be an ICustomAllocator, got {allocator!r}"
                )
            if name not in self._registry.backends:
                warnings.warn(
                    f"no backend {name!r} is installed to use its allocator", stacklevel=2
                )
        self._allocators = {**self._registry.allocators, **given}
        self._sessions: weakref.WeakSet[Session] = weakref.WeakSet()

    @property
    def backends(self) -> list[str]:
        """The names of the usable backends."""
        return [info.name for info in self.describe_backends() if not info.problem]

    @property
    def plugins(self) -> list[Plugin]:
        """Every plugin that was found, those that were skipped included."""
        return list(self._registry.plugins)

    def describe_backends(self) -> list[BackendInfo]:
        """Try each installed backend, in the default order."""
        infos = []
        for name in default_order(self._registry):
            kind, allocator = self._registry.backends[name], self._allocators.get(name)
            try:
                outcome = start_backend(kind, GraphConfig(), None, allocator)
                if isinstance(outcome, str):
                    infos.append(BackendInfo(name, False, outcome))
                else:
                    with blaming(name, "is_default"):
                        is_default = outcome.is_default()
                    with blaming(name, "describe_device"):
                        infos.append(BackendInfo(name, is_default, "", outcome.describe_device()))
            except ArmnnError as error:
                infos.append(BackendInfo(name, False, str(error)))
        return infos

    def load_network(self, optimized: OptimizedNetwork) -> Session:
        """Give a network its memory and kernels. Each call makes a session of its own."""
        if not isinstance(optimized, OptimizedNetwork):
            kind = type(optimized).__name__
            raise InvalidArgumentError(f"expected what optimize gives, not {kind}")
        foreign = optimized._registry is not self._registry
        refuse_if(
            foreign, "the network was optimised for another runtime; pass this one to optimize"
        )
        session = Session(optimized, self)
        self._sessions.add(session)
        return session

    def unload_network(self, session: Session) -> None:
        """The same as `session.close()`. A second call is harmless."""
        refuse_if(not isinstance(session, Session), f"expected a session, got {session!r}")
        session.close()

    def deregister_allocator(self, backend: str) -> None:
        """Networks that are optimised from now on do without it. Earlier ones keep it."""
        self._allocators.pop(backend, None)

    def close(self) -> None:
        """Unload every network."""
        with ExitStack() as closing:
            for session in list(self._sessions):
                closing.callback(session.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def _reload(network: Network, backends: Sequence[str] | None, options: Options) -> Session:
        return load(network, backends, **options)


def read_model(
    source: Source,
    *,
    signature: str | None = None,
    limits: LimitsLike = None,
    runtime: Runtime | None = None,
) -> Network:
    """Read a path or bytes. The format is told from the content."""
    registry = runtime._registry if runtime else Registry()
    return _open(source, signature, limits, registry).network()


def optimize(
    network: Network,
    backends: Sequence[str] | None,
    runtime: Runtime,
    **options: Unpack[Options],
) -> OptimizedNetwork:
    """Simplify the network, and give each node to the first of `backends` that accepts it."""
    refuse_if(not isinstance(runtime, Runtime), f"expected a Runtime, got {runtime!r}")
    return OptimizedNetwork(network, backends, runtime._registry, runtime._allocators, options)


def load(
    model: Source | Network,
    backends: Sequence[str] | None = None,
    *,
    signature: str | None = None,
    **options: Unpack[Options],
) -> Session:
    """Read, optimise and load a model: a path, bytes or a `Network`."""
    limits = Settings.of(options).limits
    runtime = Runtime()
    if is_source(model):
        opened = _open(model, signature, limits, runtime._registry)
    else:
        opened = Model.holding(model, expected="a Network, a path or bytes")
        refuse_if(signature is not None, "a Network has no signatures; choose one in read_model")
    optimized = OptimizedNetwork(opened, backends, runtime._registry, runtime._allocators, options)
    return runtime.load_network(optimized)


def _open(source: Source, signature: str | None, limits: LimitsLike, registry: Registry) -> Model:
    options = ReadOptions(signature, as_limits(limits) or Limits(), registry.operators)
    return open_model(source, options, registry, SavedNetworkReader())
