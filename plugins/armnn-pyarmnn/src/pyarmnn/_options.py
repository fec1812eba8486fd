"""The objects that carry options."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import attrs

from pyarmnn import _enums as enums

__all__ = [
    "BackendId",
    "BackendOption",
    "BackendOptions",
    "CreationOptions",
    "INetworkProperties",
    "OptimizerOptions",
    "TfLiteParserOptions",
]


class BackendId(str):
    def Get(self) -> str:
        return str(self)

    def IsCpuRef(self) -> bool:
        return self == "CpuRef"


@attrs.frozen
class BackendOption:
    name: str
    value: bool | int | float | str

    def GetName(self) -> str:
        return self.name

    def GetValue(self) -> bool | int | float | str:
        return self.value


class BackendOptions:
    def __init__(self, backendId: "str | BackendOptions") -> None:
        """Given other options in place of a backend, it copies them."""
        self._backend: str = str(backendId)
        self._options: list[Any] = []
        if isinstance(backendId, BackendOptions):
            self._backend, self._options = backendId._backend, list(backendId)

    def AddOption(self, option: BackendOption) -> None:
        self._options.append(option)

    def GetBackendId(self) -> BackendId:
        return BackendId(self._backend)

    def GetOptionCount(self) -> int:
        return len(self._options)

    def GetOption(self, idx: int) -> Any:
        return self._options[idx]

    def __iter__(self) -> Iterator[BackendOption]:
        return iter(self._options)

    __len__, __getitem__ = GetOptionCount, GetOption


@attrs.define(slots=False)
class TfLiteParserOptions:
    m_StandInLayerForUnsupported: bool = False
    m_InferAndValidate: bool = False


@attrs.define(slots=False)
class CreationOptions:
    m_DynamicBackendsPath: str = ""
    m_EnableGpuProfiling: bool = False
    m_GpuAccTunedParameters: object = None
    m_ProfilingOptions: SimpleNamespace = attrs.field(
        factory=lambda: SimpleNamespace(m_EnableProfiling=False)
    )


class OptimizerOptions:
    """The fourth argument is `importEnabled` if it is a bool, as in 20.08."""

    def __init__(
        self,
        reduceFp32ToFp16: bool = False,
        debug: bool = False,
        reduceFp32ToBf16: bool = False,
        shapeInferenceMethod: int = enums.ShapeInferenceMethod_ValidateOnly,
        importEnabled: bool = False,
        modelOptions: tuple[BackendOptions, ...] = (),
    ) -> None:
        if isinstance(shapeInferenceMethod, bool):
            importEnabled = shapeInferenceMethod
            shapeInferenceMethod = enums.ShapeInferenceMethod_ValidateOnly
        self.m_ReduceFp32ToFp16, self.m_ReduceFp32ToBf16 = reduceFp32ToFp16, reduceFp32ToBf16
        self.m_Debug, self.m_ImportEnabled = debug, importEnabled
        self.m_shapeInferenceMethod, self.m_ModelOptions = shapeInferenceMethod, tuple(modelOptions)


class INetworkProperties:
    """`(importEnabled, exportEnabled)`, or `(asyncEnabled, inputSource, outputSource, ...)`."""

    def __init__(self, *arguments: Any, **named: Any) -> None:
        is_later = len(arguments) > 2 or "outputSource" in named
        if is_later:
            self._set(*arguments, **named)
        else:
            self._set_as_in_2020(*arguments, **named)

    def _set(
        self,
        asyncEnabled: bool,
        inputSource: int,
        outputSource: int,
        profilingEnabled: bool = False,
        detailsMethod: int = enums.ProfilingDetailsMethod_Undefined,
    ) -> None:
        self.m_AsyncEnabled, self.m_ProfilingEnabled = asyncEnabled, profilingEnabled
        self.m_InputSource, self.m_OutputSource = inputSource, outputSource
        self.m_ImportEnabled, self.m_ExportEnabled = bool(inputSource), bool(outputSource)
        self.m_OutputNetworkDetailsMethod = detailsMethod

    def _set_as_in_2020(self, importEnabled: bool = False, exportEnabled: bool = False) -> None:
        host, none = enums.MemorySource_Malloc, enums.MemorySource_Undefined
        self._set(False, host if importEnabled else none, host if exportEnabled else none)
