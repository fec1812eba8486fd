"""Tensors that a program holds on to, and IO binding. All of them are in the host's memory."""

import ctypes
import math
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Array
from armnn_adapters.onnxruntime._model import ELEMENT_TYPES, tensor_type
from armnn_adapters.onnxruntime._options import refusal
from armnn_adapters.onnxruntime.errors import InvalidArgument

if TYPE_CHECKING:
    from armnn_adapters.onnxruntime._session import InferenceSession


class OrtValue:
    """An array, which it shares with whoever made it."""

    def __init__(self, array: Array) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, device_type: str = "cpu", device_id: int = 0
    ) -> Self:
        _require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
    ) -> Self:
        _require_cpu(device_type)
        return cls(np.zeros(shape, _dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any) -> Self:
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        return self._array

    def update_inplace(self, data: "Array | OrtValue") -> None:
        array = np.asarray(data)
        if (array.shape, array.dtype) != (self._array.shape, self._array.dtype):
            raise InvalidArgument(
                f"a buffer of {self._array.dtype} and shape {self._array.shape} cannot take "
                f"{array.dtype} of shape {array.shape}"
            )
        self._array[...] = array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return tensor_type(self._array.dtype)

    def element_type(self) -> int:
        return next(number for number, each in ELEMENT_TYPES.items() if each == self._array.dtype)

    def data_ptr(self) -> int:
        return self._array.ctypes.data

    def tensor_size_in_bytes(self) -> int:
        return self._array.nbytes

    def device_name(self) -> str:
        return "cpu"

    def has_value(self) -> bool:
        return True

    def is_tensor(self) -> bool:
        return True

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self._array.__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._array.__dlpack_device__()


class IOBinding:
    """Inputs are read, and outputs written, at each `InferenceSession.run_with_iobinding`."""

    def __init__(self, session: "InferenceSession") -> None:
        self._session = session
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}  # Of the outputs. None asks for a new one.
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        session = self._session._session
        require_names([name], session.inputs | session.optional_inputs, "input")
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue.numpy())

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DTypeLike | int,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        _require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, shape, _dtype(element_type)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue | None) -> None:
        require_names([name], self._session._session.outputs, "output")
        self._buffers[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DTypeLike | int | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        _require_cpu(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, None)
        elif element_type is None or shape is None:
            raise ValueError(f"the buffer for {name!r} needs an element_type and a shape")
        else:
            buffer = _array_at(buffer_ptr, shape, _dtype(element_type))
            self.bind_ortvalue_output(name, OrtValue(buffer))

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers, self._results = {}, []

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    def synchronize_outputs(self) -> None:
        """There is no device to wait for."""

    def _deliver(self, results: dict[str, Array]) -> None:
        for name, buffer in self._buffers.items():
            if buffer:
                buffer.update_inplace(results[name])
        self._results = [each or OrtValue(results[name]) for name, each in self._buffers.items()]


def require_names(names: Collection[str], known: Collection[str], kind: str) -> None:
    for name in names:
        if name not in known:
            listed = ", ".join(map(repr, known))
            raise InvalidArgument(f"the model has no {kind} {name!r}; its {kind}s are {listed}")


def _require_cpu(device_type: str) -> None:
    if device_type != "cpu":
        raise refusal(f"the device type {device_type!r}", "keep the tensor on the 'cpu'")


def _dtype(element_type: DTypeLike | int) -> np.dtype[Any]:
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    if element_type not in ELEMENT_TYPES:
        raise refusal(f"tensors of ONNX's element type {element_type}", "use a type that NumPy has")
    return ELEMENT_TYPES[element_type]


def _array_at(address: int, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if size and not address:
        raise InvalidArgument("buffer_ptr is null; pass the address of the tensor's data")
    memory = (ctypes.c_byte * size).from_address(address) if size else bytearray()
    return np.frombuffer(memoryview(memory), dtype).reshape(shape)
