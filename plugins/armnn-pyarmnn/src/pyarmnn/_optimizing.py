"""`Optimize`, and what it takes and gives."""

import os
import warnings
from collections.abc import Sequence
from typing import Any

import armnn
from pyarmnn._building.network import INetwork
from pyarmnn._errors import LibraryError, as_runtime_errors, require_type
from pyarmnn._model import BoundModel
from pyarmnn._options import BackendId, OptimizerOptions
from pyarmnn._printing import write_dot

__all__ = ["IDeviceSpec", "IOptimizedNetwork", "Optimize"]

_TUNING_OPTIONS = {"TuningLevel": "tuning_level", "TuningFile": "tuning_file"}


class IDeviceSpec:
    def __init__(self, runtime: armnn.Runtime) -> None:
        self._runtime = runtime

    def GetSupportedBackends(self) -> tuple[BackendId, ...]:
        return tuple(map(BackendId, self._runtime.backends))

    def __repr__(self) -> str:
        return f"IDeviceSpec {{ supportedBackends: [{', '.join(self._runtime.backends)}]}}"


class IOptimizedNetwork:
    def __init__(
        self,
        model: BoundModel,
        backends: list[str],
        runtime: armnn.Runtime,
        options: OptimizerOptions,
    ) -> None:
        self._model, self._backends, self._runtime = model, backends, runtime
        self._options = {"input_shapes": model.input_shapes, **_translate(options)}
        self._debug = options.m_Debug
        self._optimized = armnn.optimize(model.network, backends, runtime, **self._options)

    @as_runtime_errors()
    def SerializeToDot(self, fileName: str | os.PathLike[str]) -> None:
        write_dot(self._model.network, self._optimized.placement, fileName)

    def _load(self, runtime: armnn.Runtime, importing: bool, exporting: bool) -> armnn.Session:
        optimized = self._optimized
        if importing or exporting or runtime is not self._runtime:
            options: dict[str, Any] = {"import_enabled": importing, "export_enabled": exporting}
            options |= self._options
            optimized = armnn.optimize(self._model.network, self._backends, runtime, **options)
        return runtime.load_network(optimized)


@as_runtime_errors()
def Optimize(
    network: INetwork,
    backendPreferences: Sequence[str],
    deviceSpec: IDeviceSpec,
    options: OptimizerOptions | None = None,
) -> tuple[IOptimizedNetwork, tuple[str, ...]]:
    """The messages tell of backends and options left out, and of layers that fell back."""
    require_type(network, INetwork, "the network")
    require_type(deviceSpec, IDeviceSpec, "the device spec")
    options = options or OptimizerOptions()
    require_type(options, OptimizerOptions, "the options")
    is_one = isinstance(backendPreferences, str)
    backends = list(map(str, [backendPreferences] if is_one else backendPreferences))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        optimized = IOptimizedNetwork(network._model(), backends, deviceSpec._runtime, options)
    fallbacks = (
        f"{each.op} layer {each.name!r} fell back to {each.backend} ({each.reason})"
        for each in optimized._optimized.placement
        if each.reason
    )
    notes = (*(str(each.message) for each in caught), *fallbacks)
    return optimized, tuple(f"WARNING: {note}" for note in notes)


def _translate(options: OptimizerOptions) -> dict[str, Any]:
    if options.m_ReduceFp32ToFp16 and options.m_ReduceFp32ToBf16:
        raise LibraryError("BFloat16 and Float16 cannot both be enabled")
    result: dict[str, Any] = {
        "fp16": options.m_ReduceFp32ToFp16,
        "fast_math": options.m_ReduceFp32ToBf16,
        "backend_options": {},
    }
    for group in options.m_ModelOptions:
        for option in group:
            backend, name = group.GetBackendId(), option.name
            if name == "FastMathEnabled":
                result["fast_math"] |= bool(option.value)
            elif name == "NumberOfThreads":
                result["threads"] = option.value or None
            elif name in _TUNING_OPTIONS and backend == "GpuAcc":
                tuning = result["backend_options"].setdefault("GpuAcc", {})
                tuning[_TUNING_OPTIONS[name]] = option.value
            else:
                warnings.warn(f"the option {name} for {backend} has no effect", stacklevel=2)
    return result
