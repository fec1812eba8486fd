"""The functions that concern the whole process, and execution providers."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from armnn_adapters._backends import preferred_backends
from armnn_adapters.onnxruntime._options import refusal

VERSION = "1.32.0"  # The release whose API this follows.
CPU_PROVIDER = "CPUExecutionProvider"

Providers: TypeAlias = Iterable[str | Sequence[Any]] | None


def backends_for(providers: Providers) -> list[str] | None:
    """A program that names only the CPU stays on it. Any other gets the default backends."""
    if isinstance(providers, str):
        providers = [providers]
    names = [each if isinstance(each, str) else each[0] for each in providers or ()]
    for name in names:
        if name != CPU_PROVIDER:
            message = f"the provider {name!r} is not available; armnn's default backends stand in"
            warnings.warn(message, stacklevel=3)
    return preferred_backends(cpu_only=set(names) == {CPU_PROVIDER})


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return VERSION


def get_build_info() -> str:
    return f"armnn's adapter for ONNX Runtime {VERSION}"


def set_seed(seed: int) -> None:
    raise refusal("set_seed", "give the model's random operators a seed attribute")


def set_default_logger_severity(level: int) -> None:
    """armnn keeps no log: it raises errors, and warns through `warnings`."""


def set_default_logger_verbosity(level: int) -> None:
    """armnn keeps no log."""


def enable_telemetry_events() -> None:
    """armnn sends nothing anywhere."""


def disable_telemetry_events() -> None:
    """armnn sends nothing anywhere."""


def preload_dlls(*arguments: Any, **keywords: Any) -> None:
    """armnn needs none of CUDA's libraries."""
