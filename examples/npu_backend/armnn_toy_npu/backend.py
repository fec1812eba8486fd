"""Which nodes the NPU takes, and how a partition of them becomes one program."""

from collections.abc import Sequence
from functools import partial
from typing import cast

import numpy as np

from armnn import ops
from armnn.backend import BaseBackend, Function, GraphContext, PlanContext, Status
from armnn.graph import Node, Tensor
from armnn.memory import MemoryAffinity
from armnn_toy_npu import driver
from armnn_toy_npu.memory import NAME, NpuAllocator, NpuMemoryManager, NpuTensor, queue_of


class ToyNpu(BaseBackend):
    name = NAME

    def initialize_backend(self) -> None:
        self._device = driver.Device()
        self._allocator = NpuAllocator(self._device)

    def backend_allocator(self) -> NpuAllocator:
        return self._allocator

    def create_memory_manager(self, affinity: MemoryAffinity) -> NpuMemoryManager:
        return NpuMemoryManager(self._allocator, affinity)

    def create_tensor(self, tensor: Tensor) -> NpuTensor:
        return NpuTensor(tensor, self._allocator)

    def setup_backend_context(self, context: GraphContext) -> None:
        super().setup_backend_context(context)
        context.state[self.name] = driver.Queue(self._device)

    def validate_node(self, node: Node) -> Status:
        if any(tensor.dtype != np.float32 for tensor in node.inputs):
            return Status("the NPU computes only in float32")
        return Status() if _operation(node) else Status("the NPU has no instruction for it")

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        """Only `link` calls the result, once the tensors have places, to get its instruction."""
        operation = _operation(node)
        assert operation
        opcode, clamp = operation
        *xs, y = (cast("NpuTensor", context.handle(each)) for each in (*node.inputs, node.output))
        return lambda: driver.Instruction(opcode, [x.operand for x in xs], y.operand, clamp)

    def link(self, functions: Sequence[Function], context: PlanContext) -> Function:
        program = self._device.compile([cast("driver.Instruction", emit()) for emit in functions])
        return partial(queue_of(context).submit, program)

    def synchronize(self, context: GraphContext) -> None:
        queue_of(context).wait()


def _operation(node: Node) -> tuple[str, ops.Bounds] | None:
    """The opcode, and the range that its results are clamped to."""
    match node.op:
        case ops.FullyConnected(clamp=clamp):
            return "dense", clamp
        case ops.Conv2d(strides=(1, 1), padding=((0, 0), (0, 0)), groups=1, clamp=clamp):
            return ("dense", clamp) if node.inputs[1].shape[1:3] == (1, 1) else None
        case ops.Binary(kind=ops.BinaryKind.ADD | ops.BinaryKind.MUL as kind, clamp=clamp):
            return kind.value, clamp
        case ops.Clamp(low, high):
            return "copy", (low, high)
    return None
