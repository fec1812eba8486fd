"""GpuAcc as the runtime sees it.

Every process imports this module, so PyOpenCL and the kernels are imported where they are used.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, cast

from armnn.backend import (
    DeviceBuffer,
    Function,
    GraphContext,
    IDeviceBackend,
    MemoryManagerContext,
    PlanContext,
    Status,
    TensorHandle,
    View,
)
from armnn.errors import BackendUnavailableError, InvalidArgumentError
from armnn.graph import Graph, Node, Shape, Tensor
from armnn.memory import IAllocator, ICustomAllocator, MemoryAffinity, MemorySource, WeightsManager
from armnn.sizes import is_known_to_be
from armnn_gpuacc.caches import do_without_a_home

if TYPE_CHECKING:
    from armnn_gpuacc.compiler import Compiler
    from armnn_gpuacc.device import Device
    from armnn_gpuacc.execution import LoweredNode
    from armnn_gpuacc.memory import ClMemoryManager


class GpuAcc(IDeviceBackend):
    name = "GpuAcc"
    priority = 20
    default_options: ClassVar[Mapping[str, Any]] = {
        "device": None,
        "queue": None,
        "memory_affinity": "offset",
        "tuning_level": 0,
        "tuning_file": None,
    }
    _custom: ICustomAllocator | None = None
    _compiler: Compiler

    @property
    def takes_open_sizes(self) -> bool:  # type: ignore[override]
        return self._compiler.takes_open_sizes

    @cached_property
    def device(self) -> Device:
        do_without_a_home()
        from armnn_gpuacc.device import Device

        return Device.open(self.options["device"], self.options["queue"])

    def is_default(self) -> bool:
        return _may_have_a_gpu() and self.is_backend_supported() and self.device.is_gpu

    def is_backend_supported(self) -> bool:
        try:
            return self.device is not None
        except ImportError as error:
            self.unavailable_reason = f"PyOpenCL cannot be loaded ({error}); reinstall it"
        except BackendUnavailableError as error:
            self.unavailable_reason = str(error)
        return False

    def initialize_backend(self) -> None:
        from armnn_gpuacc.compiler import Compiler

        self._affinity()
        tuning = self.options["tuning_level"], self.options["tuning_file"]
        self._compiler = Compiler(self.device, self.config, *tuning)

    # Memory.

    def use_custom_allocator(self, allocator: ICustomAllocator) -> Status:
        source = MemorySource(allocator.get_memory_source_type())
        if source is not MemorySource.MALLOC:
            return Status(f"it cannot use {source.name} memory, only MALLOC")
        self._custom = allocator
        return Status()

    def backend_allocator(self) -> IAllocator:
        return self._allocator

    @cached_property
    def _allocator(self) -> IAllocator:
        from armnn_gpuacc.memory import BorrowingAllocator, BufferAllocator

        if self._custom is None:
            return BufferAllocator(self.device)
        return BorrowingAllocator(self.device, self._custom)

    def create_memory_manager(self, affinity: MemoryAffinity) -> ClMemoryManager:
        from armnn_gpuacc.memory import ClMemoryManager

        return ClMemoryManager(self._allocator, self.device.new_queue(), affinity)

    def create_weights_manager(self) -> WeightsManager[TensorHandle]:
        return WeightsManager()

    def create_tensor(self, tensor: Tensor) -> TensorHandle:
        from armnn_gpuacc.memory import ClTensor

        # On a card with memory of its own, anything that the host can address is across the bus.
        by_ladder = self.device.shares_host_memory and self._custom is None
        return ClTensor(tensor, self.device, None if by_ladder else self._allocator)

    def create_subtensor(
        self, parent: TensorHandle | None, shape: Shape, coords: Shape, extend_parent: bool = False
    ) -> TensorHandle | None:
        if parent is None:
            return None
        if extend_parent:
            parent.extend(shape, coords)
        return self.create_tensor(parent.tensor.like(shape)).share(parent, coords)

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        from armnn_gpuacc.fusion.concatenation import takes_view

        if not view.is_dense:
            return takes_view(node, tensor, view)
        return is_known_to_be(view.offset % self.device.alignment, 0)

    def in_place_inputs(self, node: Node) -> Sequence[Tensor]:
        from armnn import ops
        from armnn_gpuacc.operators import unsliced

        return node.inputs[:1] if isinstance(unsliced(node.op), ops.CacheUpdate) else ()

    def describe_buffer(self, buffer: object, shape: Shape, dtype: Any) -> DeviceBuffer | None:
        from armnn_gpuacc.memory import imports

        return imports.describe(buffer, shape, dtype)

    def _affinity(self) -> MemoryAffinity:
        choice = self.options["memory_affinity"]
        if choice not in ("offset", "buffer"):
            raise InvalidArgumentError(f"memory_affinity is 'offset' or 'buffer', not {choice!r}")
        return MemoryAffinity[choice.upper()]

    # Planning.

    def validate_node(self, node: Node) -> Status:
        return Status(self._compiler.declines(node))

    def rewrite(self, partition: Graph) -> Graph:
        return self._compiler.rewrite(partition)

    # Running.

    def setup_backend_context(self, context: GraphContext) -> None:
        from armnn_gpuacc.device import Stream

        manager = self.create_memory_manager(self._affinity())
        context.insert_memory_management_ctx(MemoryManagerContext.of(self.name, manager))
        context.state.setdefault(self.name, Stream(self.device, manager.queue, self.config.threads))

    def release_backend_context(self, context: GraphContext) -> None:
        if stream := context.state.pop(self.name, None):
            stream.close()

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        from armnn_gpuacc.execution import LoweredNode

        return LoweredNode.of(node, self._compiler.launches(node), context)

    def link(self, functions: Sequence[Function], context: PlanContext) -> Function:
        from armnn_gpuacc.execution import LinkedNodes

        layers = cast("Sequence[LoweredNode]", functions)
        self._compiler.build([x for layer in layers for x in layer.launches], self.config.threads)
        return LinkedNodes(layers, context)

    def synchronize(self, context: GraphContext) -> None:
        context.state[self.name].synchronize()

    def measure(self, function: Function, context: GraphContext) -> float:
        from armnn_gpuacc.execution import LinkedNodes

        if isinstance(function, LinkedNodes):
            return function.measure()
        return super().measure(function, context)  # A copy to or from the host.


def _may_have_a_gpu() -> bool:
    """False where Linux has no OpenCL driver registered, which spares importing PyOpenCL."""
    if sys.platform != "linux" or any(
        name.startswith(("OCL_ICD_", "OPENCL_")) for name in os.environ
    ):
        return True
    return any(any(Path(root, "etc/OpenCL/vendors").glob("*.icd")) for root in ("/", sys.prefix))
