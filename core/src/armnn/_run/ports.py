"""Checking what a caller passes for a network's inputs and outputs."""

import itertools
import math
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from armnn.backend import DeviceBuffer
from armnn.errors import InvalidArgumentError, MemoryImportError
from armnn.graph import Shape, TensorInfo

if TYPE_CHECKING:
    from armnn._plan.backends import Backends


class Ports:
    """Without `backends`, everything is in host memory and is copied."""

    def __init__(
        self,
        inputs: Mapping[str, TensorInfo],
        outputs: Mapping[str, TensorInfo],
        backends: "Backends | None" = None,
    ) -> None:
        self._inputs, self._outputs = inputs, outputs
        self._devices = list(backends.ready.values()) if backends else []
        self._is_importing = bool(backends and backends.config.import_enabled)
        # The last shape that each input had and that was found fit, to spare checking it again.
        self._fit_shapes = {name: info.shape for name, info in inputs.items()}

    def arguments(self, inputs: Any) -> list[Any]:
        """An array or device buffer for each input, in the model's order."""
        if type(inputs) is not dict:
            inputs = _by_name(inputs, self._inputs, "input")
        if inputs.keys() != self._inputs.keys():
            raise _wrong_names(inputs, self._inputs, "input")
        arrays = []
        for name, info in self._inputs.items():
            array = inputs[name]
            exact = type(array) is np.ndarray and array.shape == self._fit_shapes[name]
            arrays.append(
                array if exact and array.dtype == info.dtype else self._input(name, array)
            )
        return arrays

    def destinations(self, out: Any, arguments: list[Any]) -> list[Any]:
        """The same for the outputs. An argument that one of them would overwrite is copied."""
        out = _by_name(out, self._outputs, "output")
        if out.keys() != self._outputs.keys():
            raise _wrong_names(out, self._outputs, "output")
        arrays = {name: self._output(name, out[name]) for name in self._outputs}
        for (first, a), (second, b) in itertools.combinations(arrays.items(), 2):
            if _overlap(a, b):
                raise InvalidArgumentError(f"the arrays for {first!r} and {second!r} overlap")
        for index, name in enumerate(self._inputs):
            if any(_overlap(arguments[index], array) for array in arrays.values()):
                if self._is_importing or isinstance(arguments[index], DeviceBuffer):
                    raise MemoryImportError(f"input {name!r} overlaps an output; keep them apart")
                arguments[index] = arguments[index].copy()
        return list(arrays.values())

    def _input(self, name: str, value: Any) -> Any:
        info = self._inputs[name]
        array = self._buffer(f"input {name!r}", value, info)
        if array is None:
            array = _from_python(name, value, info)
        if array.dtype.newbyteorder("=") != info.dtype:
            advice = f"convert it with .astype('{info.dtype}')"
            if info.quantization and array.dtype.kind == "f":
                advice = "quantise it with the scale and zero point in session.inputs"
            raise InvalidArgumentError(
                f"input {name!r} must be {info.dtype}, got {array.dtype}; {advice}"
            )
        if not _fits(array.shape, info.shape):
            raise InvalidArgumentError(
                f"input {name!r} must have shape {info.shape}, got {array.shape}"
            )
        self._fit_shapes[name] = array.shape
        if array.dtype.isnative or self._is_importing:
            return array
        return array.astype(info.dtype)

    def _output(self, name: str, value: Any) -> Any:
        array = self._buffer(f"output {name!r}", value, self._outputs[name])
        if isinstance(array, np.ndarray) and not array.flags.writeable and _is_old_dlpack(value):
            array = _writeable(array)
        if array is None or not getattr(array, "flags", array).writeable:
            given = type(value).__name__ if array is None else "a read-only array"
            raise InvalidArgumentError(f"output {name!r} needs a writeable array, got {given}")
        return array

    def _buffer(self, port: str, value: Any, info: TensorInfo) -> Any:
        """`value` as an array or a device buffer over the same memory, if it is one."""
        if isinstance(value, np.ndarray | np.generic):
            return np.asarray(value)
        shape = tuple(1 if size is None else size for size in info.shape or ())
        for backend in self._devices:
            if buffer := backend.describe_buffer(value, shape, info.dtype):
                return buffer
        if not hasattr(value, "__dlpack__"):
            return None
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise InvalidArgumentError(
                f"{port} cannot be read through DLPack ({error}); pass a plain tensor on the CPU"
            ) from error


def check_destination(name: str, array: Any, shape: Shape, dtype: np.dtype[Any]) -> None:
    if array.shape != shape or array.dtype != dtype:
        raise InvalidArgumentError(
            f"output {name!r} needs {_describe(TensorInfo(shape, dtype))}, "
            f"got {array.dtype} of shape {array.shape}"
        )


def _is_old_dlpack(value: Any) -> bool:
    """Before 1.0, DLPack had no read-only flag, so NumPy takes all such tensors for read-only."""
    if isinstance(value, np.ndarray | np.generic):
        return False
    try:
        return "dltensor_versioned" not in repr(value.__dlpack__(max_version=(1, 0)))
    except TypeError:
        return True


def _writeable(array: Any) -> Any:
    interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))


def _by_name(given: Any, ports: Mapping[str, TensorInfo], kind: str) -> Mapping[str, Any]:
    if isinstance(given, Mapping):
        return given
    if len(ports) != 1:
        raise InvalidArgumentError(
            f"the model has {len(ports)} {kind}s, so pass a dict with the keys {_list(ports)}; "
            f"got {type(given).__name__}"
        )
    return dict.fromkeys(ports, given)


def _wrong_names(
    given: Mapping[str, Any], ports: Mapping[str, TensorInfo], kind: str
) -> InvalidArgumentError:
    if unknown := [name for name in given if name not in ports]:
        return InvalidArgumentError(
            f"the model has no {kind} {_list(unknown)}; its {kind}s are {_list(ports)}"
        )
    missing = (f"{name!r} needs {_describe(ports[name])}" for name in ports if name not in given)
    return InvalidArgumentError(f"an {kind} is missing: {'; '.join(missing)}; got {_list(given)}")


def _from_python(name: str, value: Any, info: TensorInfo) -> Any:
    """Numbers and lists have no dtype of their own, so they take the input's if it holds them."""
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf":
        raise InvalidArgumentError(
            f"input {name!r} needs {_describe(info)}, got {type(value).__name__}"
        )
    if hasattr(value, "__array__") or hasattr(value, "__array_interface__"):
        return array
    with np.errstate(all="ignore"):
        converted = array.astype(info.dtype)
    return converted if info.dtype.kind == "f" or np.array_equal(converted, array) else array


def _fits(shape: Shape, pattern: tuple[int | None, ...] | None) -> bool:
    return pattern is None or (
        len(shape) == len(pattern)
        and all(wanted in (None, size) for size, wanted in zip(shape, pattern, strict=True))
    )


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, DeviceBuffer) or isinstance(b, DeviceBuffer):
        return type(a) is type(b) and a.overlaps(b)
    return np.shares_memory(a, b)


def _describe(info: TensorInfo) -> str:
    if info.shape is None:
        return f"an array of {info.dtype}"
    count = math.prod(size or 0 for size in info.shape)
    size = f" ({count * info.dtype.itemsize} bytes)" if count else ""
    return f"{info.dtype} of shape {info.shape}{size}"


def _list(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names)) or "none"
