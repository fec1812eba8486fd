"""Sharing packed weights among the functions, plans and sessions of one network."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

from armnn._fork import ForkSafeLock
from armnn.graph import refuse_if


class _Freeable(Protocol):
    @property
    def nbytes(self) -> int: ...

    def free(self) -> None: ...


_Weights = TypeVar("_Weights", bound=_Freeable)


class WeightsManager(Generic[_Weights]):
    """Makes each transformed weight once, and frees it when its last user lets go."""

    def __init__(self) -> None:
        self._held: dict[Hashable, _Weights] = {}
        self._users: Counter[Hashable] = Counter()
        self._lock = ForkSafeLock()

    @property
    def size(self) -> int:
        """The bytes held."""
        with self._lock:
            return sum(weights.nbytes for weights in list(self._held.values()))

    def acquire(self, uid: Hashable, transform: Callable[[], _Weights]) -> _Weights:
        """`uid` identifies both the original weights and what `transform` makes of them."""
        with self._lock:
            self._users[uid] += 1
            try:
                if uid not in self._held:
                    self._held[uid] = transform()
            except BaseException:
                self._users[uid] -= 1
                raise
            return self._held[uid]

    def release(self, uid: Hashable) -> None:
        with self._lock:
            refuse_if(uid not in self._held, "these weights are not held by this manager")
            self._users[uid] -= 1
            if not self._users[uid]:
                del self._users[uid]
                self._held.pop(uid).free()
