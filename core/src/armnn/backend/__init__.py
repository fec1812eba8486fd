"""The contract for backends, and the parts that they can share."""

from armnn._fork import ForkSafeLock, after_fork
from armnn.backend.base import BaseBackend
from armnn.backend.cache import DiskCache, cache_folder
from armnn.backend.chains import ElementwiseChain, find_chains
from armnn.backend.compiler import Exclusion, ICompiler, Library, LibraryPlan, LibraryPort
from armnn.backend.config import GraphConfig
from armnn.backend.context import GraphContext, MemoryManagerContext, WeightsManagerContext
from armnn.backend.handle import HostTensor, TensorHandle, View
from armnn.backend.host import HostBackend
from armnn.backend.interface import (
    HOST,
    DeviceBuffer,
    Function,
    IDeviceBackend,
    SavedFunction,
    Status,
)
from armnn.backend.phases import Phases
from armnn.backend.plan_context import PlanContext

__all__ = [
    "HOST",
    "BaseBackend",
    "DeviceBuffer",
    "DiskCache",
    "ElementwiseChain",
    "Exclusion",
    "ForkSafeLock",
    "Function",
    "GraphConfig",
    "GraphContext",
    "HostBackend",
    "HostTensor",
    "ICompiler",
    "IDeviceBackend",
    "Library",
    "LibraryPlan",
    "LibraryPort",
    "MemoryManagerContext",
    "Phases",
    "PlanContext",
    "SavedFunction",
    "Status",
    "TensorHandle",
    "View",
    "WeightsManagerContext",
    "after_fork",
    "cache_folder",
    "find_chains",
]
