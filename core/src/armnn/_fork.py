"""Staying usable in a forked child, which has its parent's memory but only one of its threads."""

import os
import threading
import weakref
from collections.abc import Callable
from types import MethodType
from typing import cast

# A `WeakMethod` would do for each pair, but it can fail as Python exits.
_repairs: dict[int, tuple[weakref.ref[object], Callable[[object], object]]] = {}


def after_fork(method: Callable[[], object]) -> None:
    """Call a bound method in every forked child, for as long as its object lives."""
    forget = _repairs.pop  # At exit, the object may outlive this module's globals.
    bound = cast(MethodType, method)
    owner = weakref.ref(bound.__self__, lambda dead: forget(id(dead)))
    _repairs[id(owner)] = owner, bound.__func__


class ForkSafeLock:
    """A reentrant lock. A forked child finds it free if a thread that is gone held it.

    That thread may have stopped at any line, so what the lock guards must be usable at each.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        after_fork(self._free_if_abandoned)

    # `with` gets the C lock's own methods, inside which Ctrl-C cannot strike and leave it held.
    @property
    def __enter__(self) -> Callable[[], object]:
        return self._lock.__enter__

    @property
    def __exit__(self) -> Callable[..., None]:
        return self._lock.__exit__

    def _free_if_abandoned(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


def _repair_all() -> None:
    for owner, repair in list(_repairs.values()):
        if (alive := owner()) is not None:
            repair(alive)


os.register_at_fork(after_in_child=_repair_all)
