"""An inference runtime for TFLite and ONNX models, with pluggable backends."""

from armnn._load.optimized import OptimizedNetwork
from armnn._plan.placement import Placement
from armnn._run.reports import LayerEvent, MemoryBlock, MemoryReport, PlanReport
from armnn._run.session import Session
from armnn._runtime import BackendInfo, Runtime, load, optimize, read_model
from armnn._saved.writer import save_network
from armnn.backend import IDeviceBackend
from armnn.errors import (
    ArmnnError,
    BackendError,
    BackendUnavailableError,
    InvalidArgumentError,
    LimitError,
    MemoryImportError,
    ModelFormatError,
    UnsupportedError,
)
from armnn.graph import Limits, Quantization, TensorInfo
from armnn.memory import ICustomAllocator, IMemoryManager, MemorySource, aligned_empty
from armnn.network import Network
from armnn.plugin import hookimpl

__version__ = "0.1.0"

__all__ = [
    "ArmnnError",
    "BackendError",
    "BackendInfo",
    "BackendUnavailableError",
    "ICustomAllocator",
    "IDeviceBackend",
    "IMemoryManager",
    "InvalidArgumentError",
    "LayerEvent",
    "LimitError",
    "Limits",
    "MemoryBlock",
    "MemoryImportError",
    "MemoryReport",
    "MemorySource",
    "ModelFormatError",
    "Network",
    "OptimizedNetwork",
    "Placement",
    "PlanReport",
    "Quantization",
    "Runtime",
    "Session",
    "TensorInfo",
    "UnsupportedError",
    "aligned_empty",
    "hookimpl",
    "load",
    "optimize",
    "read_model",
    "save_network",
]
