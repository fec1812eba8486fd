"""Runs a line of nodes a few rows at a time, with only those rows between them in memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import attrs

from armnn.graph import Node, Tensor
from armnn.sizes import at_least, ceil_div, is_open, maximum, minimum, round_up
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Reading, Strip, lowering_of, lowers
from armnn_cpuacc.native.loops import for_each
from armnn_cpuacc.operators import Strips, members

_CACHE_SHARE = 0.3  # For the rows between the nodes.
_LONG_BEFORE = -(2**32)  # Stands for the last row made, before any is.


def _rows_between(nodes: Sequence[Node], step: int) -> list[int]:
    """Return how many rows each node but the last must keep, for the last to make `step`."""
    kept = []
    for node, reader in reversed(list(itertools.pairwise(nodes))):
        window = lowering_of(reader).reads(reader).window
        assert window
        kept.append(minimum(window.rows_read(Range(0, step)).count, node.output.shape[1]))
        step = minimum(step * window.strides[0], node.output.shape[1])
    return kept[::-1]


def bytes_between(nodes: Sequence[Node], step: int) -> int:
    pairs = zip(nodes, _rows_between(nodes, step), strict=False)
    return sum(rows * _row_bytes(node.output) for node, rows in pairs)


def _row_bytes(tensor: Tensor) -> int:
    return math.prod(tensor.shape[2:]) * tensor.dtype.itemsize


@attrs.frozen(eq=False)
class _Buffer:
    """The last few rows of an image: a ring, or else refilled from its top for each strip."""

    memory: View
    shape: tuple[int, ...]
    reading: Reading

    @property
    def rows(self) -> int:
        return self.memory.shape[0]

    def view(self, first_row: int) -> View:
        """Return the whole batch, as it would lie if this row were at the top of the memory."""
        address = self.memory.address - first_row * self.memory.strides[0]
        return View(address, self.shape, (0, *self.memory.strides), self.memory.itemsize)


class _Line:
    def __init__(self, layer: Layer, nodes: Sequence[Node], step: int) -> None:
        self._stages = []
        for node in nodes:
            prepare = lowering_of(node).stage
            assert prepare
            self._stages.append(prepare(layer.member(node)))
        self._source, self._result, self._step = layer.view(nodes[0].inputs[0]), layer.result, step
        self._buffers = []
        pairs = itertools.pairwise(nodes)
        for (node, reader), rows in zip(pairs, _rows_between(nodes, step), strict=True):
            made = node.output
            memory = layer.scratch_per_thread((rows, *made.shape[2:]), made.dtype.itemsize)
            self._buffers.append(_Buffer(memory, made.shape, lowering_of(reader).reads(reader)))
        self._steps = [step]
        for buffer in reversed(self._buffers):
            assert buffer.reading.window
            self._steps.insert(0, self._steps[0] * buffer.reading.window.strides[0])

    def job(self, image: int, rows: Range) -> list[Call]:
        return self._make(len(self._buffers), image, rows, _LONG_BEFORE, self._result)

    def _make(self, index: int, image: int, wanted: Range, done: int, result: View) -> list[Call]:
        """Return the calls by which a stage makes some rows, having made those before `done`."""
        step = self._steps[index]

        def strip(number: int) -> list[Call]:
            start = wanted.start + number * step
            rows = Range(start, minimum(start + step, wanted.stop))
            calls: list[Call] = []
            source, ring = self._source, 0
            if index:
                before = done + at_least(number, 1) * (start - done)
                source, ring, calls = self._fill(index - 1, image, rows, before)
            first = image * result.shape[1]
            numbers = Range(first + rows.start, first + rows.stop)
            return [*calls, *self._stages[index](Strip(source, result, numbers, ring, in_job=True))]

        return for_each(ceil_div(maximum(wanted.count, 0), step), strip, in_order=True)

    def _fill(self, index: int, image: int, rows: Range, done: int) -> tuple[View, int, list[Call]]:
        """Return a buffer's view and ring, and the calls that ready it for its reader's `rows`."""
        buffer = self._buffers[index]
        window, height, ring = buffer.reading.window, buffer.shape[1], buffer.rows
        assert window
        read = window.rows_read(rows)
        start, stop = maximum(read.start, 0), minimum(read.stop, height)
        made = minimum(window.rows_read(Range(done - 1, done)).stop, height)
        if not buffer.reading.takes_ring:
            source = buffer.view(start)
            return source, 0, self._make(index, image, Range(start, stop), made, source)
        start = maximum(start, made)

        def lap(number: int) -> list[Call]:
            """The new rows may run past the end of the ring, and on from its top."""
            top = (start // ring + number) * ring
            part = Range(maximum(start, top), minimum(top + ring, stop))
            return self._make(index, image, part, made + number * (top - made), buffer.view(top))

        laps = maximum(ceil_div(stop, ring) - start // ring, 0)
        return buffer.view(0), ring, for_each(laps, lap, in_order=True)


def _step(nodes: Sequence[Node], most: int) -> int:
    """Return how many rows the last node makes at a time: an even number that suits the cache."""
    least = bytes_between(nodes, 2)
    growth = maximum(bytes_between(nodes, 4) - least, 1)
    pairs = maximum(int(target().cache_bytes * _CACHE_SHARE) - least, 0) // growth
    return minimum(2 + 2 * pairs, round_up(most, 2))


@lowers(Strips)
def _strips(layer: Layer) -> Sequence[Call]:
    nodes, threads = members(layer.node), layer.threads
    batch, height = layer.result.shape[:2]
    parts = threads if is_open(batch) else threads // math.gcd(batch, threads)
    parts = 1 + (minimum(parts, height) - 1) * (1 - at_least(batch, 4 * threads))
    line = _Line(layer, nodes, _step(nodes, ceil_div(height, parts)))

    def job(number: int) -> list[Call]:
        image, part = divmod(number, parts)
        return line.job(image, Range(height * part // parts, height * (part + 1) // parts))

    return for_each(batch * parts, job)
