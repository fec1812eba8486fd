"""Joins the calls of a partition's nodes into one native function."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.lowering.layer import Fault
from armnn_cpuacc.native.pool import NativeFunction, ThreadPool


@attrs.frozen(eq=False)
class Configured:
    """A node's calls, before its tensors have addresses."""

    calls: Sequence[Call]
    faults: Sequence[Fault]
    pool: ThreadPool

    def __call__(self) -> None:
        Linked([self], self.pool)()


class Linked:
    """Runs nodes in order, following the tensors that move between runs."""

    def __init__(self, nodes: Sequence[Configured], pool: ThreadPool) -> None:
        calls = [call for node in nodes for call in node.calls]
        self._faults = [fault for node in nodes for fault in node.faults]
        self._run = NativeFunction(calls, pool, lambda handle: handle.address)
        self._moving = [handle for handle in self._run.program.bases if handle.root.rebindable]

    def __call__(self) -> None:
        for handle in self._moving:
            self._run.program.bind(handle, handle.address)
        for fault in self._faults:
            fault.clear()
        self._run()
        for fault in self._faults:
            fault.check()
