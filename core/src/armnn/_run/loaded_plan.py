"""A plan with memory: as many executions as run at once, up to a limit."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from queue import SimpleQueue
from typing import Any, Protocol

from armnn._fork import after_fork
from armnn._plan.plan import Plan
from armnn._run.capacity import EXACT, ROOMY, TIGHT
from armnn._run.execution import Execution, Observer
from armnn._run.recording import record
from armnn._run.routes import Routes
from armnn._store.store import PlanStore
from armnn.backend.config import available_cpus

Sizes = tuple[int, ...]  # The value of each of a plan's symbols.


class Budget(Protocol):
    """The bound on a session's working memory."""

    is_exceeded: bool

    def enforce(self) -> None: ...


class LoadedPlan:
    """`new_execution` takes the sizes to start with, and how much more to allocate."""

    def __init__(
        self,
        plan: Plan,
        sizes: Sizes,
        new_execution: Callable[[Sizes, float], Execution],
        budget: Budget,
    ) -> None:
        self.plan, self.routes = plan, Routes(plan)
        self.last_used = 0
        self._new_execution, self._budget = new_execution, budget
        self._closed = False
        self._idle = [new_execution(sizes, EXACT)]  # Last in, first out: that memory is in cache.
        self._all = list(self._idle)
        self.memory = self._idle[0].report
        self._deal_turns()
        after_fork(self._deal_turns)  # The runs that held some do not go on in a child.

    @property
    def nbytes(self) -> int:
        """The working memory of all its executions."""
        return sum(each.report.arena_bytes + each.report.scratch_bytes for each in list(self._all))

    def run(
        self, sizes: Sizes, feeds: Sequence[Any], results: list[Any], observer: Observer | None
    ) -> int:
        execution = None
        try:  # Taking a turn inside the `try` means that Ctrl-C can add one, but never lose one.
            with self._turnstile:
                self._turns.get()
            try:
                execution = self._idle.pop()
            except IndexError:
                execution = self._add_execution(sizes, EXACT)
            if execution.sizes != sizes:
                old, execution = execution, None
                execution = self._resized(old, sizes)
            return execution.run(feeds, results, observer)
        finally:
            try:
                if execution:
                    self._idle.append(execution)
            finally:
                self._turns.put(None)
            if self._closed:
                self.close()

    def store(self, store: PlanStore, values: Sequence[Any]) -> None:
        """Call it before any run. `values` are some that the plan serves."""
        if not store.takes(self.plan):
            return
        if recording := record(self._all[0], self.plan.graph.nodes, store.backends):
            store.keep(self.plan, values, recording)

    def close(self) -> None:
        """Free the idle executions. A run in progress frees its own when it ends."""
        self._closed = True
        self.free_idle(keep=0)

    def free_idle(self, keep: int) -> None:
        """Free the idle executions but for the last `keep` to have run."""
        with ExitStack() as closing, suppress(IndexError):
            while len(self._idle) > keep:
                closing.callback(self._drop, self._idle.pop(0))

    def _resized(self, execution: Execution, sizes: Sizes) -> Execution:
        """This execution or, if it cannot move its memory, another. A failure frees it."""
        with ExitStack() as undo:
            undo.callback(self._drop, execution)
            before = execution.report
            growth = TIGHT if self._budget.is_exceeded else ROOMY
            if not execution.resize(sizes, growth):
                return self._add_execution(sizes, growth)
            self.memory = execution.report
            if execution.report is not before:
                self._budget.enforce()
            undo.pop_all()
        return execution

    def _add_execution(self, sizes: Sizes, growth: float) -> Execution:
        execution = self._new_execution(sizes, growth)
        self._all.append(execution)
        self.memory = execution.report
        self._budget.enforce()
        return execution

    def _drop(self, execution: Execution) -> None:
        self._all.remove(execution)
        execution.close()

    def _deal_turns(self) -> None:
        # Without it, a thread that has just run takes its turn back before a waiting one wakes.
        self._turnstile = threading.RLock()
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(max(2, available_cpus())):
            self._turns.put(None)
