"""A large input on its way to a card, in pieces that kernels can wait for one by one."""

from __future__ import annotations

import itertools
from collections import deque

import numpy as np
import pyopencl as cl

from armnn.graph import Array

LEAST_BYTES = 4 * 2**20  # Less crosses the bus sooner than the pieces could be queued.
PIECES = 4


class Upload:
    def __init__(self, array: Array, buffer: cl.Buffer, queue: cl.CommandQueue) -> None:
        source = array.reshape(-1).view(np.uint8)

        def send(start: int, stop: int) -> cl.Event:
            piece = source[start:stop]
            return cl.enqueue_copy(queue, buffer, piece, dst_offset=start, is_blocking=False)

        edges = itertools.pairwise(array.nbytes * index // PIECES for index in range(PIECES + 1))
        self._pieces = deque((start, send(start, stop)) for start, stop in edges)
        queue.flush()

    def events_before(self, end: float) -> list[cl.Event]:
        """The copies of the bytes before `end`, less those that were given before."""
        events = []
        while self._pieces and self._pieces[0][0] < end:
            events.append(self._pieces.popleft()[1])
        return events
