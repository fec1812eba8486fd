"""Tensors with memory, and the lists of them that a run takes."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import armnn
from armnn.graph import Array
from pyarmnn._errors import checked_pairs, require_type
from pyarmnn._tensor_info import BindingInfo, TensorInfo, TensorShape

__all__ = [
    "ConstTensor",
    "Tensor",
    "make_input_tensors",
    "make_output_tensors",
    "workload_tensors_to_ndarray",
]


class BaseTensor:
    """A copy shares the memory."""

    def __init__(self, source: "TensorInfo | BaseTensor | None", data: Any = None) -> None:
        self._info: TensorInfo
        self._memory: Any
        if isinstance(source, BaseTensor):
            self._info, self._memory = source._info, source._memory
        elif source is None:
            self._info, self._memory = TensorInfo(), None
        else:
            require_type(source, TensorInfo, "a tensor's first argument")
            self._info = TensorInfo(source)
            self._memory = self._memory_for(data)

    def _memory_for(self, data: Any) -> Array:
        return armnn.aligned_empty(self.GetNumElements(), self._info._dtype)

    @property
    def _array(self) -> Array:
        return np.reshape(self._memory, tuple(self.GetShape()) or 0)

    def get_memory_area(self) -> Any:
        return self._memory

    def GetInfo(self) -> TensorInfo:
        return self._info

    def GetShape(self) -> TensorShape:
        return self._info.GetShape()

    def GetDataType(self) -> int:
        return self._info.GetDataType()

    def GetNumDimensions(self) -> int:
        return self._info.GetNumDimensions()

    def GetNumElements(self) -> int:
        return self._info.GetNumElements()

    def GetNumBytes(self) -> int:
        return self._info.GetNumBytes()

    def __copy__(self) -> Self:
        return type(self)(self)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}{{DataType: {self.GetDataType()}, "
            f"NumBytes: {self.GetNumBytes()}, NumDimensions: {self.GetNumDimensions()}, "
            f"NumElements: {self.GetNumElements()}}}"
        )


class Tensor(BaseTensor):
    """`Tensor(info)` has a flat, uninitialised array."""

    def __init__(self, source: TensorInfo | BaseTensor | None = None) -> None:
        super().__init__(source)


class ConstTensor(BaseTensor):
    """`ConstTensor(info, array)` reads the caller's array at each run, whatever its strides."""

    def __init__(
        self, source: TensorInfo | BaseTensor | None = None, data: ArrayLike | None = None
    ) -> None:
        super().__init__(source, data)

    def _memory_for(self, data: Any) -> Array:
        dtype = self._info._dtype
        array = np.asarray(data)
        if isinstance(data, list | tuple) and array.dtype.kind in "biuf":
            converted = array.astype(dtype)
            array = converted if dtype.kind == "f" or np.array_equal(converted, array) else array
        if array.dtype.newbyteorder("=") != dtype:
            given = array.dtype if array.dtype.kind in "biuf" else type(data).__name__
            raise TypeError(f"the data must be an array of {dtype}, not {given}")
        if array.size != self.GetNumElements():
            raise ValueError(f"the tensor needs {self.GetNumElements()} values, not {array.size}")
        view = array.view()
        view.flags.writeable = False
        return view


def make_input_tensors(
    inputs_binding_info: Sequence[BindingInfo], input_data: Sequence[ArrayLike]
) -> list[tuple[int, ConstTensor]]:
    bindings = checked_pairs(inputs_binding_info, "write make_input_tensors([binding], [array])")
    if len(bindings) != len(input_data):
        raise ValueError(f"{len(bindings)} bindings have {len(input_data)} arrays; give one each")
    pairs = zip(bindings, input_data, strict=True)
    return [(binding, ConstTensor(info, data)) for (binding, info), data in pairs]


def make_output_tensors(outputs_binding_info: Sequence[BindingInfo]) -> list[tuple[int, Tensor]]:
    bindings = checked_pairs(outputs_binding_info, "write make_output_tensors([binding])")
    return [(binding, Tensor(info)) for binding, info in bindings]


def workload_tensors_to_ndarray(workload_tensors: Sequence[tuple[int, BaseTensor]]) -> list[Array]:
    return [tensor._array for _, tensor in workload_tensors]
