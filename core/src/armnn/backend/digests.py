"""Knowing packed weights by their contents, so that stored plans and new ones share them."""

import hashlib
import weakref
from collections.abc import Callable, Hashable

import numpy as np

from armnn.graph import Array


class _Digest(str):
    """Unlike a plain string, it can be referred to weakly."""


class Digests:
    """Each is remembered for as long as an execution holds it."""

    def __init__(self) -> None:
        self._known: weakref.WeakValueDictionary[Hashable, _Digest] = weakref.WeakValueDictionary()
        self._held: weakref.WeakValueDictionary[str, _Digest] = weakref.WeakValueDictionary()

    def identify(self, uid: Hashable, make: Callable[[], Array]) -> tuple[str, Callable[[], Array]]:
        """The digest of what `make` gives, and what to call in its place, so that it runs once."""
        if digest := self._known.get(uid):
            return digest, make
        array = make()
        text = f"{array.dtype.str}{array.shape}{hashlib.sha256(bytes_of(array)).hexdigest()}"
        digest = self._known[uid] = self._held.setdefault(text, _Digest(text))
        return digest, lambda: array


def bytes_of(array: Array) -> memoryview:
    """Those of a contiguous array are not copied."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data
