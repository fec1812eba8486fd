"""Version 1 of a compiled library's C interface, as ctypes sees it.

Libraries outlive releases, so nothing here may change. Another version gets a class of its own.
"""

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from armnn.graph import TensorInfo

VERSION = 1
ERROR_CPU, ERROR_MEMORY = 2, 3

_DTYPES = ("f4", "f2", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?")


class ModelOptions(ctypes.Structure):
    _fields_ = (
        ("threads", c_int),
        ("allocate", c_void_p),
        ("release", c_void_p),
        ("context", c_void_p),
    )


class ModelTensor(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int),
        ("rank", c_int),
        ("element_size", c_size_t),
        ("shape", POINTER(c_int64)),
        ("min_shape", POINTER(c_int64)),
        ("max_shape", POINTER(c_int64)),
        ("max_bytes", c_size_t),
        ("scale_count", c_int),
        ("quantized_axis", c_int),
        ("scales", POINTER(c_float)),
        ("zero_points", POINTER(c_int64)),
    )

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(_DTYPES[self.type])

    def info(self) -> "TensorInfo":
        from armnn.graph import Quantization, TensorInfo

        shape = tuple(None if size < 0 else size for size in self.shape[: self.rank])
        quantization = None
        if count := self.scale_count:
            axis = None if self.quantized_axis < 0 else self.quantized_axis
            quantization = Quantization(self.scales[:count], self.zero_points[:count], axis)
        return TensorInfo(shape, self.dtype, quantization)


class Interface:
    """The functions of the library whose prefix is `name`, and its inputs and outputs."""

    def __init__(self, library: ctypes.CDLL, name: str) -> None:
        self._library, self._name = library, name
        self.open = self._function("open", c_int, POINTER(c_void_p), POINTER(ModelOptions))
        self.set_shape = self._function("set_shape", c_int, c_void_p, c_int, c_void_p)
        self.output_shape = self._function("output_shape", c_int, c_void_p, c_int, c_void_p)
        self.run = self._function("run", c_int, c_void_p, c_void_p, c_void_p)
        self.reset_state = self._function("reset_state", c_int, c_void_p)
        self.close = self._function("close", None, c_void_p)
        self.error = self._function("error", c_char_p, c_int)
        self.last_error = self._function("last_error", c_char_p, c_void_p)
        self.inputs, self.outputs = self._ports("input"), self._ports("output")

    def _function(self, name: str, result: Any, *arguments: Any) -> Any:
        function = self._library[f"{self._name}_{name}"]
        function.restype, function.argtypes = result, arguments
        return function

    def _ports(self, kind: str) -> dict[str, ModelTensor]:
        count = self._function(f"{kind}_count", c_int)()
        describe = self._function(kind, POINTER(ModelTensor), c_int)
        tensors = (describe(index).contents for index in range(count))
        return {each.name.decode(errors="surrogatepass"): each for each in tensors}
