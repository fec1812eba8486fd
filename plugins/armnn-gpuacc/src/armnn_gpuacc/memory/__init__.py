"""OpenCL memory: where it comes from, the tensors in it, and their way to and from the host."""

from armnn_gpuacc.memory.allocators import (
    BorrowingAllocator,
    BufferAllocator,
    ClRegion,
    LadderAllocator,
    MemoryKind,
)
from armnn_gpuacc.memory.manager import ClMemoryManager
from armnn_gpuacc.memory.tensor import ClTensor
from armnn_gpuacc.memory.tensor_allocator import ClTensorAllocator

__all__ = [
    "BorrowingAllocator",
    "BufferAllocator",
    "ClMemoryManager",
    "ClRegion",
    "ClTensor",
    "ClTensorAllocator",
    "LadderAllocator",
    "MemoryKind",
]
