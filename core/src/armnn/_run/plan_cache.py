"""A session's plans: finding the one for a run, making more, and keeping them within a bound."""

import itertools
from collections import deque
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, cast

from armnn._fork import ForkSafeLock
from armnn._load.plan_source import PlanSource
from armnn._plan.assumptions import Mismatch
from armnn._plan.entry import Entry
from armnn._plan.plan import Plan
from armnn._run.execution import Execution
from armnn._run.loaded_plan import LoadedPlan, Sizes
from armnn._run.reports import PlanReport
from armnn._run.stored_execution import StoredExecution
from armnn.errors import ReplanError
from armnn.graph import refuse_if
from armnn.sizes._polynomial import forget_arithmetic

_LEAST_PLAN_BYTES = 8 * 2**20  # What a plan counts as, for its graph and its tables.
_MOST_SIGNATURES = 1024
_MOST_REPORTS = 1000
_CLOSED = "the session was closed; load the model again"

# The names of the plan's inputs and outputs that face the caller, and None for the others.
PortNames = Callable[[Plan], tuple[Sequence[str | None], Sequence[str | None]]]


class PlanCache:
    """`drafts` are plans that were made ahead, and have no memory yet."""

    def __init__(self, source: PlanSource, most_bytes: int, drafts: Iterable[Plan]) -> None:
        self.source = source
        self.reports: deque[PlanReport] = deque(maxlen=_MOST_REPORTS)
        self.is_exceeded = False
        self._most_bytes, self._drafts = most_bytes, list(drafts)
        self._plans: list[LoadedPlan] = []
        self._by_signature: dict[Hashable, tuple[LoadedPlan, Sizes]] = {}
        self._clock, self._count = itertools.count(), itertools.count(1)
        self._lock = ForkSafeLock()
        self._closed = False

    def find(
        self, entry: Entry, values: Sequence[Any], ports: PortNames
    ) -> tuple[LoadedPlan, Sizes]:
        """The plan that serves these values, and what its symbols are for them."""
        signature = entry.signature(values)
        if (found := self._by_signature.get(signature)) is None:
            with self._lock:
                refuse_if(self._closed, _CLOSED)
                found = self._search(entry, values, ports)
                if len(self._by_signature) >= _MOST_SIGNATURES:
                    self._by_signature.clear()
                self._by_signature[signature] = found
        found[0].last_used = next(self._clock)
        return found

    def enforce(self) -> None:
        """Drop the least recently used plans past the bound.

        The latest of each place in the network stays, or every run would have to plan again.
        """
        with self._lock, ExitStack() as closing:
            latest: dict[Hashable, LoadedPlan] = {}
            newest_first = sorted(self._plans, key=lambda each: -each.last_used)
            for each in newest_first:
                latest.setdefault(_place(each.plan.entry), each)
            held = sum(map(_cost, newest_first))
            for each in reversed(newest_first):
                if held > self._most_bytes and latest[_place(each.plan.entry)] is not each:
                    held -= _cost(each)
                    closing.callback(self._drop, each)
            self.is_exceeded = held > self._most_bytes

    def replace_stored(
        self, stored: LoadedPlan, values: Sequence[Any], ports: PortNames
    ) -> tuple[LoadedPlan, Sizes]:
        """Make a whole plan, with layers to watch. The stored one goes only once that is done."""
        with self._lock:
            refuse_if(self._closed, _CLOSED)
            found = self._search(stored.plan.entry, values, ports, needs_layers=True)
            if stored in self._plans:
                self._drop(stored)
        return found

    def give_back(self, needed: Container[LoadedPlan]) -> None:
        """After a run that `needed` these plans, free the idle pools that are past the bound.

        They are those of a branch that was not taken, and those that concurrent runs added.
        """
        with self._lock:
            held = sum(map(_cost, self._plans))
            for each in sorted(self._plans, key=lambda each: each.last_used):
                if held > self._most_bytes and (cost := _cost(each)) > _LEAST_PLAN_BYTES:
                    each.free_idle(keep=1 if each in needed else 0)
                    held -= cost - _cost(each)
            self.is_exceeded = held > self._most_bytes

    def close(self) -> None:
        with self._lock, ExitStack() as closing:
            self._closed = True
            self._by_signature.clear()
            while self._plans:
                closing.callback(self._plans.pop().close)

    def _drop(self, loaded: LoadedPlan) -> None:
        self._by_signature.clear()
        self._plans.remove(loaded)
        loaded.close()

    def _search(
        self, entry: Entry, values: Sequence[Any], ports: PortNames, *, needs_layers: bool = False
    ) -> tuple[LoadedPlan, Sizes]:
        mismatches = []
        for loaded in sorted(self._plans, key=lambda each: -each.last_used):
            if loaded.plan.entry is entry and not (needs_layers and loaded.plan.is_stored):
                outcome = loaded.plan.assumptions.bind(values)
                if not isinstance(outcome, Mismatch):
                    return loaded, outcome
                mismatches.append(outcome.reason)
        reason = mismatches[0] if mismatches else _first_reason(entry)
        stored = None if needs_layers else self._restore(entry, values, ports)
        loaded = stored or self._make(entry, values, ports)
        plan = loaded.plan
        if isinstance(sizes := plan.assumptions.bind(values), Mismatch):
            loaded.close()  # Configuring added a guard, which only the draft's own sizes meet.
            refuse_if(plan not in self._drafts, f"a backend's choice changed: {sizes.reason}")
            self._drafts.remove(plan)
            return self._search(entry, values, ports, needs_layers=needs_layers)
        self.reports.append(PlanReport.of(next(self._count), reason, plan))
        loaded.last_used = next(self._clock)
        self._plans.append(loaded)
        if self.source.store and not stored:
            loaded.store(self.source.store, values)
        self.enforce()
        forget_arithmetic()
        return loaded, sizes

    def _restore(self, entry: Entry, values: Sequence[Any], ports: PortNames) -> LoadedPlan | None:
        store = self.source.store
        if store is None or self._draft(entry, values):
            return None
        if (plan := store.find(entry, values)) is None:
            return None
        with suppress(ReplanError):  # It is damaged, or its kernels are gone.
            return self._load(plan, values, ports)
        store.discard()
        return None

    def _make(self, entry: Entry, values: Sequence[Any], ports: PortNames) -> LoadedPlan:
        planner = self.source.planner
        plan = self._draft(entry, values) or planner.plan(entry, values)
        try:
            with suppress(ReplanError):  # A backend has learnt that it must decline a node.
                return self._load(plan, values, ports)
            plan = planner.plan(entry, values)
            return self._load(plan, values, ports)
        except Exception as error:
            if not plan.assumptions.symbols:
                raise
            plan = planner.fixed_plan(entry, values, f"open sizes failed with {error!r}")
        return self._load(plan, values, ports)

    def _draft(self, entry: Entry, values: Sequence[Any]) -> Plan | None:
        for plan in self._drafts:
            if plan.entry is entry and plan.assumptions.serves(values):
                return plan
        return None

    def _load(self, plan: Plan, values: Sequence[Any], ports: PortNames) -> LoadedPlan:
        backends, names = self.source.backends, ports(plan)
        kind = StoredExecution if plan.is_stored else Execution

        def new_execution(sizes: Sizes, growth: float) -> Execution:
            return kind(plan, backends, *names, sizes, growth)

        return LoadedPlan(plan, cast(Sizes, plan.assumptions.bind(values)), new_execution, self)


def _cost(loaded: LoadedPlan) -> int:
    return max(loaded.nbytes, _LEAST_PLAN_BYTES)


def _place(entry: Entry) -> Hashable:
    """Several entries share a place when the plans before them differ in what they leave open."""
    pinned = sum(argument.is_pinned for argument in entry.arguments)
    as_sizes = sum(bool(argument.contents) for argument in entry.arguments)
    return id(entry.graph), entry.position, pinned, as_sizes


def _first_reason(entry: Entry) -> str:
    needed = [each.tensor.name for each in entry.arguments if each.is_pinned or each.contents]
    if entry.position:
        return f"the first run to go on after {entry.graph.nodes[entry.position - 1]}"
    return f"the first run to know {', '.join(map(repr, needed))}" if needed else "the first run"
