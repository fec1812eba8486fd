"""Shapes and element types."""

import copy
import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any, Self, TypeAlias

import numpy as np

import armnn
from pyarmnn import _enums as enums
from pyarmnn._errors import LibraryError

__all__ = ["TensorInfo", "TensorShape"]

_MOST_DIMENSIONS = 5
_DTYPES = {
    enums.DataType_Float16: "float16",
    enums.DataType_Float32: "float32",
    enums.DataType_QAsymmU8: "uint8",
    enums.DataType_Signed32: "int32",
    enums.DataType_Boolean: "bool",
    enums.DataType_QSymmS16: "int16",
    enums.DataType_QSymmS8: "int8",
    enums.DataType_QAsymmS8: "int8",
    enums.DataType_Signed64: "int64",
}


class TensorShape:
    def __init__(self, sizes: Iterable[int] = ()) -> None:
        self._sizes = list(map(_size, sizes))
        if len(self) > _MOST_DIMENSIONS:
            raise LibraryError(
                f"a shape has {_MOST_DIMENSIONS} dimensions at most, not {len(self)}"
            )

    def GetNumDimensions(self) -> int:
        return len(self)

    def GetNumElements(self) -> int:
        return math.prod(self._sizes) if self._sizes else 0

    def __len__(self) -> int:
        return len(self._sizes)

    def __iter__(self) -> Iterator[int]:
        return iter(self._sizes)

    def __getitem__(self, index: int) -> int:
        return self._sizes[self._checked(index)]

    def __setitem__(self, index: int, size: int) -> None:
        self._sizes[self._checked(index)] = _size(size)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorShape | tuple | list) and self._sizes == list(other)

    def __repr__(self) -> str:
        return (
            f"TensorShape{{Shape({', '.join(map(str, self))}), NumDimensions: {len(self)}, "
            f"NumElements: {self.GetNumElements()}}}"
        )

    def _checked(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise ValueError(f"dimension {index} is out of range for {self}")
        return index


class TensorInfo:
    """`TensorInfo()`, `TensorInfo(other)` or `TensorInfo(shape, dataType, scale, offset)`."""

    def __init__(
        self,
        shape: "Iterable[int] | TensorInfo" = (),
        dataType: int = enums.DataType_Float32,
        quantizationScale: float = 0.0,
        quantizationOffset: int = 0,
        isConstant: bool = False,
    ) -> None:
        if isinstance(shape, TensorInfo):
            vars(self).update(copy.deepcopy(vars(shape)))
            return
        self.SetShape(shape)
        self.SetDataType(dataType)
        self.SetQuantizationScale(quantizationScale)
        self.SetQuantizationOffset(quantizationOffset)
        self.SetConstant(isConstant)

    @classmethod
    def _of(cls, info: armnn.TensorInfo, name: str) -> Self:
        """A model's input or output. A scalar has one element, as in Arm NN."""
        types = {dtype: number for number, dtype in _DTYPES.items()}
        scales = info.quantization
        if info.shape is None or None in info.shape:
            raise LibraryError(f"only a run can tell the shape of {name!r}; use armnn.load")
        if info.dtype.name not in types or (scales and scales.per_channel):
            raise LibraryError(f"Arm NN has no type for {name!r}, {info.dtype}; use armnn.load")
        scale, offset = (scales.scale, scales.zero_point) if scales else (0.0, 0)
        return cls(
            [size or 0 for size in info.shape or (1,)], types[info.dtype.name], scale, offset
        )

    @property
    def _dtype(self) -> np.dtype[Any]:
        if self._type not in _DTYPES:
            raise ValueError(f"data type {self._type} is not supported")
        return np.dtype(_DTYPES[self._type])

    @property
    def _quantization(self) -> armnn.Quantization | None:
        """Without a scale, the integers stand for themselves."""
        return armnn.Quantization(self._scale or 1, self._offset) if self.IsQuantized() else None

    def GetShape(self) -> TensorShape:
        return self._shape

    def SetShape(self, newShape: Iterable[int]) -> None:
        self._shape = TensorShape(newShape)

    def GetDataType(self) -> int:
        return self._type

    def SetDataType(self, type: int) -> None:
        self._type = operator.index(type)

    def GetQuantizationScale(self) -> float:
        return self._scale

    def SetQuantizationScale(self, scale: float) -> None:
        self._scale = float(np.float32(scale))

    def GetQuantizationOffset(self) -> int:
        return self._offset

    def SetQuantizationOffset(self, offset: int) -> None:
        self._offset = operator.index(offset)

    def IsConstant(self) -> bool:
        return self._constant

    def SetConstant(self, IsConstant: bool = True) -> None:
        self._constant = IsConstant

    def GetNumDimensions(self) -> int:
        return len(self._shape)

    def GetNumElements(self) -> int:
        return self._shape.GetNumElements()

    def GetNumBytes(self) -> int:
        return self.GetNumElements() * self._dtype.itemsize

    def IsQuantized(self) -> bool:
        return _DTYPES.get(self._type) in ("uint8", "int8", "int16")

    def IsTypeSpaceMatch(self, other: "TensorInfo") -> bool:
        return self._type == other._type and self._quantization == other._quantization

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TensorInfo) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return (
            f"TensorInfo{{DataType: {self._type}, IsQuantized: {self.IsQuantized():d}, "
            f"QuantizationScale: {self._scale:f}, QuantizationOffset: {self._offset}, "
            f"NumDimensions: {self.GetNumDimensions()}, NumElements: {self.GetNumElements()}}}"
        )


BindingInfo: TypeAlias = tuple[int, TensorInfo]


def _size(size: int) -> int:
    if operator.index(size) < 0:
        raise TypeError(f"a size cannot be negative, got {size}")
    return int(size)
