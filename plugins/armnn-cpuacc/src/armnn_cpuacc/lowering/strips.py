"""Runs a line of nodes a few rows at a time, with only those rows between them in memory."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import attrs

from armnn.graph import Node, Tensor
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import Reading, Strip, lowering_of, lowers
from armnn_cpuacc.native.runner import in_parallel
from armnn_cpuacc.operators import Strips, members

_CACHE_SHARE = 0.3  # For the rows between the nodes.


def _rows_between(nodes: Sequence[Node], step: int) -> list[int]:
    """Return how many rows each node but the last must keep, for the last to make `step`."""
    kept, reach = [], step
    for node, reader in reversed(list(itertools.pairwise(nodes))):
        window = lowering_of(reader).reads(reader).window
        assert window
        reach = min(len(window.rows_read(range(step))), node.output.shape[1])
        kept.append(reach)
        step = min(step * window.strides[0], node.output.shape[1])
    return kept[::-1]


def bytes_between(nodes: Sequence[Node], step: int) -> int:
    pairs = zip(nodes, _rows_between(nodes, step), strict=False)
    return sum(rows * _row_bytes(node.output) for node, rows in pairs)


def _row_bytes(tensor: Tensor) -> int:
    return math.prod(tensor.shape[2:]) * tensor.dtype.itemsize


@attrs.define
class _Buffer:
    """The last few rows of an image: a ring, or else refilled from its top for each strip."""

    memory: View
    shape: tuple[int, ...]
    reading: Reading
    made: int = 0  # Rows before this one have been made, or are not wanted.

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
            self._stages.append(prepare(Layer(node, layer.context, layer.threads)))
        self._source, self._result, self._step = layer.view(nodes[0].inputs[0]), layer.result, step
        self._buffers = [
            _Buffer(
                layer.scratch_per_thread(
                    (rows, *node.output.shape[2:]), node.output.dtype.itemsize
                ),
                node.output.shape,
                lowering_of(reader).reads(reader),
            )
            for (node, reader), rows in zip(
                itertools.pairwise(nodes), _rows_between(nodes, step), strict=True
            )
        ]
        self._steps = [step]
        for buffer in reversed(self._buffers):
            assert buffer.reading.window
            self._steps.insert(0, self._steps[0] * buffer.reading.window.strides[0])

    def job(self, image: int, rows: range) -> list[Call]:
        for buffer in self._buffers:
            buffer.made = 0
        return list(self._make(len(self._buffers), image, rows, self._result))

    def _make(self, index: int, image: int, wanted: range, result: View) -> Iterator[Call]:
        """Yield the calls by which a stage makes some rows, after those that it needs."""
        step = self._steps[index]
        for start in range(wanted.start, wanted.stop, step):
            rows = range(start, min(start + step, wanted.stop))
            source, ring = self._source, 0
            if index:
                buffer = self._buffers[index - 1]
                assert buffer.reading.window
                read = buffer.reading.window.rows_read(rows)
                read = range(max(read.start, 0), min(read.stop, buffer.shape[1]))
                if buffer.reading.takes_ring:
                    yield from self._fill_ring(index - 1, image, read)
                    source, ring = buffer.view(0), buffer.rows
                else:
                    source = buffer.view(read.start)
                    yield from self._make(index - 1, image, read, source)
            first = image * result.shape[1]
            numbers = range(first + rows.start, first + rows.stop)
            yield from self._stages[index](Strip(source, result, numbers, ring, in_job=True))

    def _fill_ring(self, index: int, image: int, read: range) -> Iterator[Call]:
        buffer = self._buffers[index]
        start = max(read.start, buffer.made)
        while start < read.stop:
            top = start - start % buffer.rows
            stop = buffer.made = min(top + buffer.rows, read.stop)
            yield from self._make(index, image, range(start, stop), buffer.view(top))
            start = stop


@lowers(Strips)
def _strips(layer: Layer) -> Sequence[Call]:
    nodes = members(layer.node)
    batch, height = layer.result.shape[:2]
    parts = min(layer.threads // math.gcd(batch, layer.threads), height)
    if batch >= 4 * layer.threads:
        parts = 1
    step, budget = 2, target().cache_bytes * _CACHE_SHARE
    while step < height / parts and bytes_between(nodes, step + 2) <= budget:
        step += 2
    line = _Line(layer, nodes, step)
    edges = itertools.pairwise(height * part // parts for part in range(parts + 1))
    jobs = itertools.product(range(batch), itertools.starmap(range, edges))
    return [in_parallel(list(itertools.starmap(line.job, jobs)))]
