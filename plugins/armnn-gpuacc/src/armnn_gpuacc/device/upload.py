"""A large input on its way to a card, in pieces that kernels can wait for one by one."""

from __future__ import annotations

import itertools
from collections import deque
from concurrent.futures import Executor, Future

import numpy as np
import pyopencl as cl

from armnn.graph import Array

LEAST_BYTES = 4 * 2**20  # Less crosses the bus sooner than the pieces could be queued.
_PINNED_PIECES, _STAGED_PIECES = 4, 16


class Upload:
    """Pinned memory goes straight by DMA. Other memory passes through `staging`, which is pinned:
    one thread copies at a tenth of the speed of the bus, so several take a piece each."""

    def __init__(
        self,
        array: Array,
        staging: Array,
        buffer: cl.Buffer,
        queue: cl.CommandQueue,
        workers: Executor,
    ) -> None:
        source, pinned = (each.reshape(-1).view(np.uint8) for each in (array, staging))

        def send(start: int, stop: int) -> cl.Event:
            piece = pinned[start:stop]
            if staging is not array:
                piece[...] = source[start:stop]
            event = cl.enqueue_copy(queue, buffer, piece, dst_offset=start, is_blocking=False)
            queue.flush()
            return event

        count = _PINNED_PIECES if staging is array else _STAGED_PIECES
        edges = itertools.pairwise(array.nbytes * index // count for index in range(count + 1))
        self._pieces: deque[tuple[int, cl.Event | Future[cl.Event]]] = deque(
            (start, send(start, stop) if staging is array else workers.submit(send, start, stop))
            for start, stop in edges
        )

    def events_before(self, end: float) -> list[cl.Event]:
        """The copies of the bytes before `end`, once queued, less those that were given before."""
        events = []
        while self._pieces and self._pieces[0][0] < end:
            piece = self._pieces[0][1]
            try:
                events.append(piece.result() if isinstance(piece, Future) else piece)
            except cl.Error:
                self._pieces.popleft()
                raise
            self._pieces.popleft()
        return events
