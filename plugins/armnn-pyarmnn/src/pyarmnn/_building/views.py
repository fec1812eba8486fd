"""The descriptors that place several tensors inside one."""

from collections.abc import Iterable

from pyarmnn._errors import LibraryError

__all__ = ["ConcatDescriptor", "CreateDescriptorForConcatenation", "SplitterDescriptor"]


class _Origins:
    def __init__(self, numViews: int = 0, numDimensions: int = 4) -> None:
        self._dimensions = numDimensions if numViews else 0
        self._origins = [[0] * numDimensions for _ in range(numViews)]
        self._sizes = [[0] * numDimensions for _ in range(numViews)]
        self._axis = 1

    def GetNumViews(self) -> int:
        return len(self._origins)

    def GetNumDimensions(self) -> int:
        return self._dimensions

    def GetViewOrigin(self, idx: int) -> list[int]:
        self._check(idx)
        return list(self._origins[idx])

    def SetViewOriginCoord(self, view: int, coord: int, value: int) -> None:
        self._check(view, coord)
        self._origins[view][coord] = value

    def _check(self, view: int, coord: int = 0) -> None:
        if view not in range(self.GetNumViews()) or coord not in range(self._dimensions):
            raise LibraryError(f"there is no view {view} with a dimension {coord}")


class ConcatDescriptor(_Origins):
    def GetConcatAxis(self) -> int:
        return self._axis

    def SetConcatAxis(self, concatAxis: int) -> None:
        self._axis = concatAxis


class SplitterDescriptor(_Origins):
    def GetViewSizes(self, idx: int) -> list[int]:
        self._check(idx)
        return list(self._sizes[idx])

    def SetViewSize(self, view: int, coord: int, value: int) -> None:
        self._check(view, coord)
        self._sizes[view][coord] = value

    def GetOrigins(self) -> ConcatDescriptor:
        origins = ConcatDescriptor()
        vars(origins).update(vars(self))
        return origins


def CreateDescriptorForConcatenation(
    shapes: Iterable[Iterable[int]], concatenationDimension: int
) -> ConcatDescriptor:
    sizes, axis = list(map(tuple, shapes)), concatenationDimension
    others = {(len(shape), shape[:axis], shape[axis + 1 :]) for shape in sizes}
    if len(others) != 1 or axis not in range(len(sizes[0])):
        raise LibraryError(f"shapes {sizes} cannot be concatenated along dimension {axis}")
    descriptor, start = ConcatDescriptor(len(sizes), len(sizes[0])), 0
    descriptor.SetConcatAxis(axis)
    for view, shape in enumerate(sizes):
        descriptor.SetViewOriginCoord(view, axis, start)
        start += shape[axis]
    return descriptor
