"""PyArmNN programs catch `RuntimeError`."""

from collections.abc import Iterator
from contextlib import contextmanager

from armnn import ArmnnError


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


def require_type(value: object, kind: type, role: str) -> None:
    if not isinstance(value, kind):
        raise TypeError(f"{role} must be {kind.__name__}, not {type(value).__name__}")
