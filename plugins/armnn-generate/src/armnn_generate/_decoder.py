"""Running a model on a growing sequence, of which only what is new is computed."""

import threading
from collections.abc import Sequence

import numpy as np

from armnn import Session
from armnn.graph import Array
from armnn.sizes import round_up
from armnn_generate._models import Model
from armnn_generate._models.model import CACHE_AXIS, LOGITS

_PIECE = 256  # Tokens in one run: enough to repay reading the weights, in little memory.
_GROWTH = 1.5


class Decoder:
    """An interrupt at any point leaves it usable: `_cached` never claims more than is there."""

    def __init__(self, model: Model, session: Session, context: int) -> None:
        self._feeds, self._session, self._context = model.feeds, session, context
        self._cached: list[int] = []
        self._capacity = 0
        self._is_prepared = False
        self._lock = threading.RLock()

    def prepare(self, length: int) -> None:
        """Make room for this many tokens and, the first time, have the weights packed."""
        with self._lock:
            self._reserve(length)
            if not self._is_prepared and not self._cached:
                self._session.run(self._feeds([0], 0, self._capacity))
            self._is_prepared = True

    def reusable(self, tokens: list[int]) -> int:
        """How many of the first tokens need no run. The last always does, for its logits."""
        count = min(len(self._cached), len(tokens) - 1)
        if self._cached[:count] == tokens[:count]:
            return count
        pairs = enumerate(zip(self._cached, tokens, strict=False))
        return next((position for position, (old, new) in pairs if old != new), 0)

    def logits(self, tokens: list[int]) -> Array:
        """The scores of each token that could follow these."""
        with self._lock:
            del self._cached[self.reusable(tokens) :]
            self._reserve(len(tokens))
            for start in range(len(self._cached), len(tokens), _PIECE):
                logits = self._run(tokens[start : start + _PIECE], start)
            return logits

    def _run(self, piece: Sequence[int], start: int) -> Array:
        logits = self._session.run(self._feeds(piece, start, self._capacity))[LOGITS]
        self._cached += piece
        return logits.reshape(-1)

    def _reserve(self, length: int) -> None:
        """Capacity grows geometrically, so that its copying adds a constant to a token's cost."""
        if min(length, self._context) <= self._capacity:
            return
        capacity = min(round_up(max(length, int(_GROWTH * self._capacity)), _PIECE), self._context)
        self._capacity = 0  # Unknown, until the caches have all been replaced.
        kept = len(self._cached)
        capacity = max(capacity, kept)
        grown = {name: _resized(old, kept, capacity) for name, old in self._session.state.items()}
        self._session.update_state(grown)
        self._capacity = capacity


def _resized(cache: Array, kept: int, capacity: int) -> Array:
    shape = list(cache.shape)
    shape[CACHE_AXIS] = capacity
    resized = np.zeros(shape, cache.dtype)
    resized[:, :, :kept] = cache[:, :, :kept]
    return resized
