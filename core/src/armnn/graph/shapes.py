"""Shapes, and the arithmetic that shape rules share."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, Final, TypeAlias

from numpy.typing import NDArray

from armnn.errors import InvalidArgumentError
from armnn.sizes import OpenSize, is_known_to_be, is_open

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


class _Unknown(int):
    """A size that a network leaves unsaid. In a plan, it becomes a number or an `OpenSize`.

    It is to sizes what NaN is to floats: arithmetic gives it back and every comparison, `!=`
    included, is false. So one shape rule, written as "raise if known to be wrong", serves a
    network with open dimensions as well as a static plan.
    """

    def _absorb(self, *_: object) -> Any:
        return self

    def _deny(self, _: object) -> bool:
        return False

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _deny
    __hash__ = int.__hash__

    def __repr__(self) -> str:
        return "None"

    def __reduce__(self) -> str:
        return "UNKNOWN"


UNKNOWN: Final[int] = _Unknown(-1)


def as_size(size: int | None) -> int:
    if size is None or size is UNKNOWN:
        return UNKNOWN
    return size if isinstance(size, OpenSize) else int(size)


def as_shape(sizes: Iterable[int | None]) -> Shape:
    return tuple(map(as_size, sizes))


def is_known(shape: Shape) -> bool:
    return all(size is not UNKNOWN for size in shape)


def differ(first: Shape, second: Shape) -> bool:
    """Whether the shapes are known to be different."""
    return len(first) != len(second) or any(a != b for a, b in zip(first, second, strict=True))


def broadcast(*shapes: Shape) -> Shape:
    """The shape that NumPy's broadcasting gives."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        widest = 1
        for size in sizes:
            if size is UNKNOWN or is_known_to_be(size, 1):
                continue
            if is_known_to_be(widest, 1):
                widest = size
            elif size == widest:  # Asked first, so that equal open sizes may also be 1.
                widest = size if is_open(widest) else widest
            elif widest == 1:
                widest = size
            elif size != 1:
                given = " and ".join(map(str, shapes))
                raise InvalidArgumentError(f"shapes {given} do not broadcast")
        result.append(UNKNOWN if is_known_to_be(widest, 1) and not is_known(sizes) else widest)
    return tuple(reversed(result))


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"axis {axis} is out of range for {rank} dimensions")
    return int(axis) % rank


def with_size(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def dense_strides(shape: Shape) -> Shape:
    """The strides, in elements, of a row-major tensor with no gaps."""
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size
    return tuple(reversed(strides))
