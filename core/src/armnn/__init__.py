"""An inference runtime for TFLite and ONNX models, with pluggable backends."""

import importlib
from typing import TYPE_CHECKING

from armnn._process import collecting_no_garbage as _collecting_no_garbage

if TYPE_CHECKING:
    from armnn._compile.library import compile_model
    from armnn._compiled.session import CompiledSession, load_compiled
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

__version__ = "0.2.0"

__all__ = [
    "ArmnnError",
    "BackendError",
    "BackendInfo",
    "BackendUnavailableError",
    "CompiledSession",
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
    "compile_model",
    "hookimpl",
    "load",
    "load_compiled",
    "optimize",
    "read_model",
    "save_network",
]

# A module is imported when one of its names is first used, so `load_compiled` starts quickly.
_MODULES = {
    "_compile.library": ("compile_model",),
    "_compiled.session": ("CompiledSession", "load_compiled"),
    "_load.optimized": ("OptimizedNetwork",),
    "_plan.placement": ("Placement",),
    "_run.reports": ("LayerEvent", "MemoryBlock", "MemoryReport", "PlanReport"),
    "_run.session": ("Session",),
    "_runtime": ("BackendInfo", "Runtime", "load", "optimize", "read_model"),
    "_saved.writer": ("save_network",),
    "backend": ("IDeviceBackend",),
    "errors": tuple(name for name in __all__ if name.endswith("Error")),
    "fixed_point": (),
    "graph": ("Limits", "Quantization", "TensorInfo"),
    "memory": ("ICustomAllocator", "IMemoryManager", "MemorySource", "aligned_empty"),
    "network": ("Network",),
    "ops": (),
    "plugin": ("hookimpl",),
    "reader": (),
    "sizes": (),
}

if not TYPE_CHECKING:  # A type checker would take any name for granted.

    def __getattr__(name):
        if name in _MODULES:
            return importlib.import_module(f"{__name__}.{name}")
        for module, names in _MODULES.items():
            if name in names:
                with _collecting_no_garbage():
                    globals()[name] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
