"""Large arrays on their way to and from a card, in pieces that can be waited for one by one."""

from __future__ import annotations

import itertools
import math
from collections import deque

import numpy as np
import pyopencl as cl

from armnn.graph import Array
from armnn_gpuacc.device.copier import Copier

LEAST_BYTES = 4 * 2**20  # Less crosses the bus sooner than the pieces could be queued.
_PINNED_PIECES = 2  # As fusion/batch_split.py has parts.
_STAGED_PIECES = 4  # The bus and the threads that copy then mostly work at the same time.


def _pieces(size: int, count: int) -> list[slice]:
    edges = (size * index // count for index in range(count + 1))
    return list(itertools.starmap(slice, itertools.pairwise(edges)))


class Upload:
    """From `pinned`. If `array` is another, threads first copy it there, while kernels run."""

    def __init__(
        self, array: Array, pinned: Array, buffer: cl.Buffer, queue: cl.CommandQueue, copier: Copier
    ) -> None:
        self._pinned, self._buffer, self._queue = pinned.reshape(-1).view(np.uint8), buffer, queue
        self._copy = None if array is pinned else copier.start(pinned, array)
        self._unsent = deque(
            _pieces(array.nbytes, _STAGED_PIECES if self._copy else _PINNED_PIECES)
        )
        self._sent: deque[tuple[int, cl.Event]] = deque()
        if not self._copy:
            self._send_before(math.inf)

    def events_before(self, end: float) -> list[cl.Event]:
        """The copies of the bytes before `end`, less those that were given before."""
        self._send_before(end)
        events = []
        while self._sent and self._sent[0][0] < end:
            events.append(self._sent.popleft()[1])
        return events

    def _send_before(self, end: float) -> None:
        while self._unsent and (piece := self._unsent[0]).start < end:
            if self._copy:
                self._copy.finish(piece.stop)
            where = self._queue, self._buffer, self._pinned[piece]
            event = cl.enqueue_copy(*where, dst_offset=piece.start, is_blocking=False)
            self._sent.append((piece.start, event))
            self._unsent.popleft()
            self._queue.flush()


class Download:
    """To `array` by way of `pinned`, from which threads copy each piece as it arrives."""

    def __init__(
        self, array: Array, pinned: Array, buffer: cl.Buffer, offset: int, queue: cl.CommandQueue
    ) -> None:
        self._array, self._pinned = array, pinned.reshape(-1).view(np.uint8)
        self._events: dict[int, cl.Event] = {}  # By each piece's first byte.
        for piece in _pieces(array.nbytes, _STAGED_PIECES):
            where = queue, self._pinned[piece], buffer
            start = offset + piece.start
            self._events[piece.start] = cl.enqueue_copy(*where, src_offset=start, is_blocking=False)
        queue.flush()

    def finish(self, copier: Copier) -> None:
        copier.start(self._array, self._pinned, self._await_bytes_before).finish()

    def _await_bytes_before(self, end: int) -> None:
        cl.wait_for_events([event for start, event in self._events.items() if start < end])
