"""Joins the calls of a partition's nodes into one native function."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import attrs

from armnn.backend import GraphContext
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.native.fault import Fault
from armnn_cpuacc.native.image import Image, image_of
from armnn_cpuacc.native.pool import NativeFunction, ThreadPool

_address_of = operator.attrgetter("address")


@attrs.frozen(eq=False)
class Configured:
    """A node's calls, before its tensors have addresses."""

    calls: Sequence[Call]
    faults: Sequence[Fault]
    pool: ThreadPool
    context: GraphContext

    def __call__(self) -> None:
        Linked(*join([self], self.pool.threads, self.context), self.pool, self.context)()


def join(
    nodes: Sequence[Configured], threads: int, context: GraphContext
) -> tuple[Image, list[Fault]]:
    calls = [call for node in nodes for call in node.calls]
    faults = [fault for node in nodes for fault in node.faults]
    return image_of(calls, threads, context.sizes), faults


class Linked:
    """Runs nodes in order, following the sizes that change and the tensors that move."""

    def __init__(
        self, image: Image, faults: Sequence[Fault], pool: ThreadPool, context: GraphContext
    ) -> None:
        self.image, self.faults = image, faults
        self._run = NativeFunction(image, pool)
        self._context = context
        self._moving = [handle for handle in image.bases if handle.rebindable]
        self._seen: tuple[object, int, list[int]] = None, -1, []
        self._follow()

    def __call__(self) -> None:
        if self._moving or self._seen[0] is not self._context.sizes:
            self._follow()
        for fault in self.faults:
            fault.clear()
        self._run()
        for fault in self.faults:
            fault.check(self._context.sizes)

    def _follow(self) -> None:
        context, tables = self._context, self._run.tables
        now = context.sizes, context.allocations, list(map(_address_of, self._moving))
        if now != self._seen:
            has_moved = context.allocations != self._seen[1]
            self._seen = None, -1, []  # An interrupt must not leave stale tables looking right.
            tables.set_sizes(context.sizes)
            tables.bind(list(self.image.bases) if has_moved else self._moving, _address_of)
            self._run.update()
            self._seen = now
