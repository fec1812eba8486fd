"""PyArmNN programs catch `RuntimeError`."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from armnn import ArmnnError

_Bound = TypeVar("_Bound")


class LibraryError(RuntimeError, ArmnnError):
    pass


@contextmanager
def as_runtime_errors() -> Iterator[None]:
    try:
        yield
    except LibraryError:
        raise
    except ArmnnError as error:
        raise LibraryError(str(error)) from error


def checked_pairs(values: Iterable[tuple[int, _Bound]], advice: str) -> list[tuple[int, _Bound]]:
    """Each must be a binding id, and what is bound to it."""
    pairs = list(values)
    for each in pairs:
        if not isinstance(each, tuple | list) or len(each) != 2:
            raise TypeError(f"found {type(each).__name__} in place of a pair; {advice}")
    return pairs


def require_type(value: object, kind: type, role: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{role} must be {kind.__name__}, not {type(value).__name__}")
