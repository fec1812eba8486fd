"""Which nodes the NPU takes, and how a partition of them becomes one program."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import attrs
import numpy as np

from armnn import IDeviceBackend, ops
from armnn.backend import (
    Function,
    GraphContext,
    MemoryManagerContext,
    PlanContext,
    Status,
    TensorHandle,
)
from armnn.graph import Node, Tensor
from armnn.memory import MemoryAffinity, WeightsManager
from armnn_toy_npu import driver
from armnn_toy_npu.memory import NAME, NpuAllocator, NpuMemoryManager, NpuTensor, queue_of


@attrs.frozen
class Command:
    """A node before its tensors have addresses. `link` compiles it along with its neighbours."""

    opcode: str
    tensors: Sequence[NpuTensor]  # The inputs, then the output.
    clamp: ops.Bounds

    def __call__(self) -> None:
        raise NotImplementedError("the runtime calls what `link` returns")

    def instruction(self) -> driver.Instruction:
        *sources, target = (tensor.operand for tensor in self.tensors)
        return driver.Instruction(self.opcode, sources, target, self.clamp)


class ToyNpu(IDeviceBackend):
    name = NAME

    def is_backend_supported(self) -> bool:
        return True

    def initialize_backend(self) -> None:
        self._device = driver.Device()
        self._allocator = NpuAllocator(self._device)

    def backend_allocator(self) -> NpuAllocator:
        return self._allocator

    def create_memory_manager(self, affinity: MemoryAffinity) -> NpuMemoryManager:
        return NpuMemoryManager(self._allocator, affinity)

    def create_weights_manager(self) -> WeightsManager[TensorHandle]:
        return WeightsManager()

    def setup_backend_context(self, context: GraphContext) -> None:
        manager = self.create_memory_manager(MemoryAffinity.OFFSET)
        context.insert_memory_management_ctx(MemoryManagerContext.of(self.name, manager))
        context.state[self.name] = driver.Queue(self._device)

    def release_backend_context(self, context: GraphContext) -> None:
        context.state.pop(self.name, None)

    def create_tensor(self, tensor: Tensor) -> NpuTensor:
        return NpuTensor(tensor, self._allocator)

    def create_subtensor(
        self,
        parent: TensorHandle | None,
        shape: tuple[int, ...],
        coords: tuple[int, ...],
        extend_parent: bool = False,
    ) -> NpuTensor | None:
        if parent is None:
            return None
        if extend_parent:
            parent.extend(shape, coords)
        return self.create_tensor(parent.tensor.like(shape)).share(parent, coords)

    def validate_node(self, node: Node) -> Status:
        if any(tensor.dtype != np.float32 for tensor in node.inputs):
            return Status("the NPU computes only in float32")
        return Status() if _opcode(node) else Status("the NPU has no instruction for it")

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        handles = [cast("NpuTensor", context.handle(each)) for each in (*node.inputs, node.output)]
        op = node.op
        clamp = (op.low, op.high) if isinstance(op, ops.Clamp) else getattr(op, "clamp")  # noqa: B009
        return Command(_opcode(node), handles, clamp)

    def link(self, functions: Sequence[Function], context: PlanContext) -> Function:
        commands = cast("Sequence[Command]", functions)
        program = self._device.compile([command.instruction() for command in commands])
        return partial(queue_of(context).submit, program)

    def synchronize(self, context: GraphContext) -> None:
        queue_of(context).wait()


def _opcode(node: Node) -> str:
    match node.op:
        case ops.FullyConnected():
            return "dense"
        case ops.Conv2d(strides=(1, 1), padding=((0, 0), (0, 0)), groups=1):
            return "dense" if node.inputs[1].shape[1:3] == (1, 1) else ""
        case ops.Binary(kind=ops.BinaryKind.ADD | ops.BinaryKind.MUL as kind):
            return kind.value
        case ops.Clamp():
            return "copy"
    return ""
