"""What a plugin's entry module may define, each marked with `@armnn.hookimpl`.

The module also sets `ARMNN_CONTRACT` to the version that it was written for. Every process
imports it, so it leaves heavy imports until they are needed.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Final, Protocol, TypeAlias

import pluggy

from armnn.backend import ICompiler, IDeviceBackend
from armnn.graph import Evaluator
from armnn.memory import BaseMemoryManager, IAllocator, ICustomAllocator
from armnn.reader import IModelReader

if TYPE_CHECKING:
    from armnn.network import CustomOperator

CONTRACT_VERSION: Final = 1

MemoryManagerFactory: TypeAlias = Callable[[IAllocator], BaseMemoryManager]

hookspec = pluggy.HookspecMarker("armnn")
hookimpl = pluggy.HookimplMarker("armnn")


class Hooks(Protocol):
    @hookspec
    def armnn_backends(self) -> Sequence[type[IDeviceBackend]]:
        """Backend classes."""

    @hookspec
    def armnn_readers(self) -> Sequence[IModelReader]:
        """Readers of model formats."""

    @hookspec
    def armnn_operators(self) -> Mapping[str, CustomOperator]:
        """Custom operators, by their name in model files."""

    @hookspec
    def armnn_allocators(self) -> Mapping[str, ICustomAllocator]:
        """Custom allocators, by backend name. One given to a `Runtime` comes first."""

    @hookspec
    def armnn_memory_managers(self) -> Mapping[str, MemoryManagerFactory]:
        """By backend name, what makes a manager to use instead of the backend's own."""

    @hookspec
    def armnn_compilers(self) -> Sequence[type[ICompiler]]:
        """Backend classes that write libraries. `compile_model` takes the highest priority."""

    @hookspec
    def armnn_evaluator(self) -> Evaluator:
        """What computes nodes whose inputs are all constants."""
