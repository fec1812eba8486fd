"""A large input on its way to a card, in pieces that kernels can wait for one by one."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Callable

import numpy as np
import pyopencl as cl

from armnn.graph import Array
from armnn_gpuacc.device.copier import Copier

LEAST_BYTES = 4 * 2**20  # Less crosses the bus sooner than the pieces could be queued.
PIECES = 4


class Upload:
    """From `pinned`. If `array` is another, threads first copy it there, while kernels run."""

    def __init__(
        self, array: Array, pinned: Array, buffer: cl.Buffer, queue: cl.CommandQueue, copier: Copier
    ) -> None:
        given, self._pinned = (each.reshape(-1).view(np.uint8) for each in (array, pinned))
        self._buffer, self._queue = buffer, queue
        edges = itertools.pairwise(array.nbytes * index // PIECES for index in range(PIECES + 1))
        self._unsent: deque[tuple[slice, Callable[[], None]]] = deque()
        self._sent: deque[tuple[int, cl.Event]] = deque()
        for piece in itertools.starmap(slice, edges):
            if array is pinned:
                self._send(piece)
            else:
                self._unsent.append((piece, copier.start(self._pinned[piece], given[piece])))
        queue.flush()

    def events_before(self, end: float) -> list[cl.Event]:
        """The copies of the bytes before `end`, less those that were given before."""
        while self._unsent and self._unsent[0][0].start < end:
            piece, wait = self._unsent[0]
            wait()
            self._send(piece)
            self._unsent.popleft()
            self._queue.flush()
        events = []
        while self._sent and self._sent[0][0] < end:
            events.append(self._sent.popleft()[1])
        return events

    def _send(self, piece: slice) -> None:
        where = self._queue, self._buffer, self._pinned[piece]
        event = cl.enqueue_copy(*where, dst_offset=piece.start, is_blocking=False)
        self._sent.append((piece.start, event))
