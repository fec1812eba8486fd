"""Allocators, lifetimes, pools and weights. Nothing here knows of a backend or a graph's nodes."""

from armnn.memory.allocator import IAllocator, ICustomAllocator, MemorySource, Region
from armnn.memory.group import MemoryGroup, OnDemandMemoryManager
from armnn.memory.host import HOST_ALIGNMENT, HostAllocator, aligned_empty
from armnn.memory.lifetime import BlobLifetimeManager, LifetimeManager, OffsetLifetimeManager
from armnn.memory.manager import (
    BaseMemoryManager,
    IMemoryManager,
    MemoryAffinity,
    PooledMemoryManager,
)
from armnn.memory.pool import Pool, PoolManager
from armnn.memory.weights import WeightsManager

__all__ = [
    "HOST_ALIGNMENT",
    "BaseMemoryManager",
    "BlobLifetimeManager",
    "HostAllocator",
    "IAllocator",
    "ICustomAllocator",
    "IMemoryManager",
    "LifetimeManager",
    "MemoryAffinity",
    "MemoryGroup",
    "MemorySource",
    "OffsetLifetimeManager",
    "OnDemandMemoryManager",
    "Pool",
    "PoolManager",
    "PooledMemoryManager",
    "Region",
    "WeightsManager",
    "aligned_empty",
]
