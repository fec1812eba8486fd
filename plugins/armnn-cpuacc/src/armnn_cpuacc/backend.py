"""CpuAcc as the runtime sees it. Methods import the kernels, so that discovery stays light."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, cast

from armnn.backend import (
    Function,
    GraphContext,
    HostBackend,
    PlanContext,
    SavedFunction,
    Status,
    View,
)
from armnn.errors import InvalidArgumentError
from armnn.graph import Graph, Node, Tensor
from armnn.memory import ICustomAllocator

if TYPE_CHECKING:
    from armnn_cpuacc.linking import Configured, Linked


class CpuAcc(HostBackend):
    """SIMD kernels, compiled for this CPU when first needed, on a pool of threads."""

    name = "CpuAcc"
    priority = 10
    takes_open_sizes = True
    default_options: ClassVar[Mapping[str, Any]] = {
        **HostBackend.default_options,
        "fp16_arithmetic": False,
    }

    def is_backend_supported(self) -> bool:
        from armnn_cpuacc.jit.target import UnsupportedCpuError, target

        try:
            target()
        except UnsupportedCpuError as error:
            self.unavailable_reason = str(error)
            return False
        return True

    def describe_device(self) -> str:
        from armnn_cpuacc.jit.target import target

        cpu = target()
        names, features = " or ".join(cpu.names), ", ".join(cpu.features)
        return f"target {names} ({features}), {cpu.cache_bytes >> 10} KiB of L2 cache a core"

    def initialize_backend(self) -> None:
        from armnn_cpuacc.native.pool import ThreadPool

        super().initialize_backend()
        if (wanted := self.options["fp16_arithmetic"]) not in (True, False):
            raise InvalidArgumentError(f"CpuAcc's fp16_arithmetic is True or False, not {wanted!r}")
        self._pool = ThreadPool(self.config.threads)
        self._threads = self._pool.threads
        self._contexts: set[GraphContext] = set()

    def use_custom_allocator(self, allocator: ICustomAllocator) -> Status:
        return Status("it takes no custom allocator")

    def setup_backend_context(self, context: GraphContext) -> None:
        super().setup_backend_context(context)
        self._contexts.add(context)

    def release_backend_context(self, context: GraphContext) -> None:
        super().release_backend_context(context)
        self._contexts.discard(context)
        if not self._contexts:
            self._pool.close()

    def validate_node(self, node: Node) -> Status:
        from armnn_cpuacc import blocks, integer  # noqa: F401 - They register their lowerings.
        from armnn_cpuacc.lowering import validate

        return validate(node)

    def rewrite(self, partition: Graph) -> Graph:
        from armnn_cpuacc.fusion.halves import has_half_arithmetic
        from armnn_cpuacc.fusion.pipeline import fuse

        halves = self.options["fp16_arithmetic"] and has_half_arithmetic()
        return fuse(partition, self.config, self._threads, halves=halves)

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        from armnn_cpuacc.lowering import accepts_view

        return accepts_view(node, tensor, view)

    def in_place_inputs(self, node: Node) -> Sequence[Tensor]:
        from armnn_cpuacc.lowering import lowering_of

        return lowering_of(node).in_place(node)

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        from armnn_cpuacc.linking import Configured
        from armnn_cpuacc.lowering import Layer, lowering_of

        layer = Layer(node, context, self._threads)
        calls = lowering_of(node).lower(layer)
        return Configured([*layer.prelude, *calls], layer.faults, self._pool, context)

    def link(self, functions: Sequence[Function], context: PlanContext) -> Function:
        from armnn_cpuacc.linking import Linked, join

        image, faults = join(cast("Sequence[Configured]", functions), self._threads, context)
        return Linked(image, faults, self._pool, context)

    def save_linked(self, function: Function) -> SavedFunction | None:
        from armnn_cpuacc.saving import save

        return save(cast("Linked", function), self._threads)

    def restore_linked(self, saved: SavedFunction, context: PlanContext) -> Function:
        from armnn_cpuacc.saving import restore

        return restore(saved, self._pool, context)
