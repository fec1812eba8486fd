"""Layers, and the slots that connect them."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from pyarmnn._building.context import Lowering
from pyarmnn._errors import LibraryError, require_type
from pyarmnn._tensor_info import TensorInfo

__all__ = ["IConnectableLayer", "IInputSlot", "IOutputSlot"]

_Slot = TypeVar("_Slot")
_guids = itertools.count()


class IInputSlot:
    def __init__(self) -> None:
        self._source: IOutputSlot | None = None

    def GetConnection(self) -> "IOutputSlot | None":
        return self._source


class IOutputSlot:
    def __init__(self, owner: "IConnectableLayer") -> None:
        self._owner = owner
        self._info: TensorInfo | None = None
        self._targets: list[IInputSlot] = []

    def Connect(self, destination: IInputSlot) -> int:
        require_type(destination, IInputSlot, "the destination")
        if destination._source is not None:
            raise LibraryError("that input slot is already connected")
        destination._source = self
        self._targets.append(destination)
        return len(self._targets) - 1

    def Disconnect(self, slot: IInputSlot) -> None:
        if slot._source is self:
            slot._source = None
            self._targets.remove(slot)

    def SetTensorInfo(self, tensorInfo: TensorInfo) -> None:
        require_type(tensorInfo, TensorInfo, "the tensor info")
        self._info = TensorInfo(tensorInfo)

    def GetTensorInfo(self) -> TensorInfo:
        return TensorInfo(self._info or ())

    def IsTensorInfoSet(self) -> bool:
        return self._info is not None

    def GetNumConnections(self) -> int:
        return len(self._targets)

    def GetConnection(self, index: int) -> IInputSlot:
        return _pick(self._targets, index, "connection")

    def CalculateIndexOnOwner(self) -> int:
        return self._owner._outputs.index(self)

    def GetOwningLayerGuid(self) -> int:
        return self._owner.GetGuid()

    def __iter__(self) -> Iterator[IInputSlot]:
        return iter(self._targets)

    __len__, __getitem__ = GetNumConnections, GetConnection


class IConnectableLayer:
    def __init__(
        self, name: str, inputs: int, outputs: int, lowering: Lowering, settings: Sequence[Any]
    ) -> None:
        self._name, self._guid = name, next(_guids)
        self._lowering, self._settings = lowering, settings
        self._inputs = [IInputSlot() for _ in range(inputs)]
        self._outputs = [IOutputSlot(self) for _ in range(outputs)]

    def GetName(self) -> str:
        return self._name

    def GetGuid(self) -> int:
        return self._guid

    def GetNumInputSlots(self) -> int:
        return len(self._inputs)

    def GetNumOutputSlots(self) -> int:
        return len(self._outputs)

    def GetInputSlot(self, index: int) -> IInputSlot:
        return _pick(self._inputs, index, "input slot")

    def GetOutputSlot(self, index: int) -> IOutputSlot:
        return _pick(self._outputs, index, "output slot")


class _NoSuchSlotError(LibraryError, ValueError, IndexError):
    pass


def _pick(slots: Sequence[_Slot], index: int, role: str) -> _Slot:
    if index not in range(len(slots)):
        raise _NoSuchSlotError(f"there is no {role} {index}, only {len(slots)} in all")
    return slots[index]
