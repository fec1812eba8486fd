"""A segment with memory: as many executions as run at once, up to a limit."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any

from armnn._fork import after_fork
from armnn._plan.segment import Segment
from armnn._run.execution import Execution, Observer
from armnn.backend.config import available_cpus


class Plan:
    def __init__(self, segment: Segment, new_execution: Callable[[], Execution]) -> None:
        self.segment = segment
        self.last_used = 0
        self._new_execution = new_execution
        self._closed = False
        self._idle = [new_execution()]  # Last in, first out: that one's memory is in the cache.
        self.memory = self._idle[0].report()
        self._deal_turns()
        after_fork(self._deal_turns)  # The runs that held some do not go on in a child.

    def run(self, feeds: Sequence[Any], results: list[Any], observer: Observer | None) -> int:
        execution = None
        try:  # Taking a turn inside the `try` means that Ctrl-C can add one, but never lose one.
            self._turns.get()
            try:
                execution = self._idle.pop()
            except IndexError:
                execution = self._new_execution()
            return execution.run(feeds, results, observer)
        finally:
            try:
                if execution:
                    self._idle.append(execution)
            finally:
                self._turns.put(None)
            if self._closed:
                self.close()

    def close(self) -> None:
        """Free the idle executions. A run in progress frees its own when it ends."""
        self._closed = True
        with ExitStack() as closing, suppress(IndexError):
            while True:
                closing.callback(self._idle.pop().close)

    def _deal_turns(self) -> None:
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(max(2, available_cpus())):
            self._turns.put(None)
