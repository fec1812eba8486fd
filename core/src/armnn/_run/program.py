"""Running a network: segment after segment, each from a bounded cache of plans."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, cast

import attrs
import numpy as np

from armnn._fork import ForkSafeLock
from armnn._plan.outline import Outline
from armnn._plan.segment import Segment, Specializer, signature
from armnn._run.execution import Execution, Observer
from armnn._run.plan import Plan
from armnn._run.ports import check_destination
from armnn.backend import DeviceBuffer
from armnn.errors import InvalidArgumentError, MemoryImportError
from armnn.graph import Array, Constant, Node, Tensor, refuse_if
from armnn.network import ControlFlow, Loop, Network, While
from armnn.network.control_flow import Value, as_array

# For each place in a network, the least recently used plans go when either bound is passed.
_MOST_PLANS = 64
_MOST_WORKING_BYTES = 512 * 2**20


@attrs.define(eq=False)
class Run:
    """The record of one call of `Session.run`."""

    observer: Observer | None = None
    plans: dict[Plan, None] = attrs.field(factory=dict)
    copied_bytes: int = 0
    loop_trips: int = 0


class Program:
    """`inputs` and `outputs` name the first arguments and results, which face the caller."""

    def __init__(
        self,
        outline: Outline,
        specializer: Specializer,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        known: Mapping[Hashable, Segment] | None = None,
    ) -> None:
        self._outline, self._specializer, self._known = outline, specializer, known or {}
        self._inputs = dict(zip(outline.arguments, inputs, strict=False))
        self._outputs = outputs
        self._plans: defaultdict[int, dict[Hashable, Plan]] = defaultdict(dict)
        self._subprograms: dict[Network | Outline, Program] = {}
        self._clock = itertools.count()
        self._lock = ForkSafeLock()
        self._closed = False

    def run(self, values: list[Any], run: Run, out: Sequence[Any] = ()) -> list[Any]:
        """The results, as arrays that nothing else holds. `out` has arrays to use for the first."""
        position, live = 0, self._outline.arguments
        while True:
            plan = self.plan(position, live, values)
            segment, run.plans[plan] = plan.segment, None
            results: list[Any] = [None] * len(segment.schedule.graph.outputs)
            if out and segment.is_last:
                self._aim(segment, out, results, len(values))
            feeds = [values[index] for index in segment.feeds]
            run.copied_bytes += plan.run(feeds, results, run.observer)
            if segment.is_last:
                return self._deliver(segment, values, results, out, run)
            pool = [*values, *results, *segment.constants]
            held = dict(zip(segment.live, map(pool.__getitem__, segment.picks), strict=True))
            position = segment.stop
            held.update({each: Constant.of(as_array(held[each])) for each in segment.pinned})
            if segment.driven:
                held.update(self._drive(segment.driven, held, run))
                position += 1
                held = {t: v for t, v in held.items() if self._outline.is_live(t, position)}
            live, values = tuple(held), list(held.values())

    def plan(self, position: int, live: Sequence[Tensor], values: Sequence[Any]) -> Plan:
        key, plans = signature(position, values), self._plans[position]
        if (plan := plans.get(key)) is None:
            with self._lock:
                refuse_if(self._closed, "the session was closed; load the model again")
                if (plan := plans.get(key)) is None:
                    segment = self._known.get(key) or self._specializer.segment(
                        self._outline, position, dict(zip(live, values, strict=True))
                    )
                    plan = self._new_plan(segment, live)
                    self._evict(plans)
                    plans[key] = plan
        plan.last_used = next(self._clock)
        return plan

    def variant(self, outline: Outline, inputs: Sequence[str]) -> "Program":
        """A program with other inputs, which shares these weights and is closed with this one."""
        with self._lock:
            refuse_if(self._closed, "the session was closed; load the model again")
            specializer = attrs.evolve(self._specializer, broken_file="")
            self._subprograms[outline] = Program(outline, specializer, inputs, self._outputs)
            return self._subprograms[outline]

    def close(self) -> None:
        with self._lock, ExitStack() as closing:
            self._closed = True
            for plans in list(self._plans.values()):
                while plans:
                    closing.callback(plans.popitem()[1].close)
            while self._subprograms:
                closing.callback(self._subprograms.popitem()[1].close)

    def _new_plan(self, segment: Segment, live: Sequence[Tensor]) -> Plan:
        inputs = [self._inputs.get(live[index]) for index in segment.feeds]
        names = dict(zip(segment.results, self._outputs if segment.is_last else (), strict=False))
        outputs = [names.get(tensor) for tensor in segment.schedule.graph.outputs]
        backends = self._specializer.backends
        return Plan(segment, partial(Execution, segment.schedule, backends, inputs, outputs))

    def _evict(self, plans: dict[Hashable, Plan]) -> None:
        held = 0
        for rank, key in enumerate(sorted(plans, key=lambda key: -plans[key].last_used), 1):
            held += plans[key].memory.arena_bytes + plans[key].memory.scratch_bytes
            if rank >= _MOST_PLANS or (rank > 1 and held > _MOST_WORKING_BYTES):
                plans.pop(key).close()

    def _aim(self, segment: Segment, out: Sequence[Any], results: list[Any], skip: int) -> None:
        """Check the caller's arrays before anything is written, and have the plan fill them."""
        for name, array, tensor, pick in zip(
            self._outputs, out, segment.results, segment.picks, strict=False
        ):
            check_destination(name, array, tensor.shape, tensor.dtype)
            if 0 <= pick - skip < len(results) and results[pick - skip] is None:
                results[pick - skip] = array
            elif isinstance(array, DeviceBuffer):
                raise MemoryImportError(f"output {name!r} is not made on a device; pass an array")

    def _deliver(
        self, segment: Segment, values: list[Any], results: list[Any], out: Sequence[Any], run: Run
    ) -> list[Any]:
        """Copy each result that is an argument, a constant, or the same as an earlier one."""
        if segment.makes_every_result:
            return results
        pool = [*values, *results, *segment.constants]
        unclaimed = set(range(len(values), len(values) + len(results)))
        delivered = []
        for index, pick in enumerate(segment.picks):
            array = pool[pick]
            if pick in unclaimed:
                unclaimed.remove(pick)
            else:
                source = as_array(array)
                array = out[index] if index < len(out) else np.empty(source.shape, source.dtype)
                array[...] = source
                run.copied_bytes += array.nbytes * (index < len(self._outputs))
            delivered.append(array)
        return delivered

    def _drive(self, node: Node, held: Mapping[Tensor, Value], run: Run) -> dict[Tensor, Value]:
        op, limits = cast("ControlFlow", node.op), self._specializer.limits

        def run_subgraph(network: Network, values: Sequence[Value]) -> list[Array]:
            expected = len(network.arguments)
            refuse_if(len(values) != expected, f"a subgraph takes {expected}, not {len(values)}")
            if isinstance(op, Loop | While) and network is op.body:
                run.loop_trips += 1  # Counted over the whole run, or nesting would multiply them.
                limits.check("loop_trips", run.loop_trips, "a run")
            return self._subprogram(network).run(list(values), run)

        values = [held[t] if t.constant is None else t.constant for t in node.inputs]
        try:
            results = op.drive(run_subgraph, limits, values)
            return dict(zip(node.outputs, results[: len(node.outputs)], strict=True))
        except (ValueError, IndexError) as error:
            raise InvalidArgumentError(f"{node}: {error}") from error

    def _subprogram(self, network: Network) -> "Program":
        if (program := self._subprograms.get(network)) is None:
            with self._lock:
                refuse_if(self._closed, "the session was closed; load the model again")
                specializer = attrs.evolve(self._specializer, broken_file="")
                program = Program(Outline(network), specializer)
                program = self._subprograms.setdefault(network, program)
        return program
