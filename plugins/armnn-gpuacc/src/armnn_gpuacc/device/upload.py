"""A large input on its way to a card, in pieces that kernels can wait for one by one."""

from __future__ import annotations

import itertools
import math
from collections import deque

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
        self._pinned, self._buffer, self._queue = pinned.reshape(-1).view(np.uint8), buffer, queue
        self._copy = None if array is pinned else copier.start(pinned, array)
        edges = itertools.pairwise(array.nbytes * index // PIECES for index in range(PIECES + 1))
        self._unsent = deque(itertools.starmap(slice, edges))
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
