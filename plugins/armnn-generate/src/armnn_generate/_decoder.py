"""Running a model on a growing sequence, of which only what is new is computed."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from armnn import InvalidArgumentError, Session
from armnn.graph import Array
from armnn.sizes import round_up
from armnn_generate._models import LanguageModel
from armnn_generate._models.model import CACHE_AXIS, LOGITS

_CHUNK = 256  # Tokens in one run: enough to repay reading the weights, in little memory.
_GROWTH = 1.5


class Decoder:
    """An interrupt at any point leaves it usable: `_cached` never claims more than is there."""

    def __init__(self, model: LanguageModel, load: Callable[[], Session], context: int) -> None:
        self._feeds, self._load, self._context = model.feeds, load, context
        self._session: Session | None = None
        self._cached: list[int] = []
        self._capacity = 0
        self._is_prepared = self._is_closed = False
        self._lock = threading.RLock()

    @property
    def session(self) -> Session:
        """Loading reads weights, so it waits until a prompt has passed its checks."""
        with self._lock:
            if self._session is None:
                if self._is_closed:
                    raise InvalidArgumentError("this generator is closed; make another")
                self._session = self._load()
                if self._is_closed:  # By another thread, meanwhile.
                    self._session.close()
            return self._session

    def close(self) -> None:
        self._is_closed = True
        if self._session:
            self._session.close()

    def prepare(self, length: int) -> None:
        """Make room for this many tokens. The first run packs weights and places the caches."""
        with self._lock:
            if not self._is_prepared:
                self._reserve(1)
                self.session.run(self._feeds([0], 0, self._capacity))
                self._is_prepared = True
            self._reserve(length)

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
            self.prepare(len(tokens))
            for start in range(len(self._cached), len(tokens), _CHUNK):
                logits = self._run(tokens[start : start + _CHUNK], start)
            return logits

    def _run(self, chunk: Sequence[int], start: int) -> Array:
        logits = self.session.run(self._feeds(chunk, start, self._capacity))[LOGITS]
        self._cached += chunk
        return logits.reshape(-1)

    def _reserve(self, length: int) -> None:
        """Capacity grows geometrically, so that its copying adds a constant to a token's cost."""
        if min(length, self._context) <= self._capacity:
            return
        capacity = min(round_up(max(length, int(_GROWTH * self._capacity)), _CHUNK), self._context)
        self._capacity = 0  # Unknown, until the caches have all been replaced.
        kept = len(self._cached)
        capacity = max(capacity, kept)
        caches = self.session.state
        for name in list(caches):  # One at a time, to hold few copies.
            self.session.update_state({name: _resized(caches.pop(name), kept, capacity)})
        self._capacity = capacity


def _resized(cache: Array, kept: int, capacity: int) -> Array:
    shape = list(cache.shape)
    shape[CACHE_AXIS] = capacity
    resized = np.zeros(shape, cache.dtype)
    resized[:, :, :kept] = cache[:, :, :kept]
    return resized
