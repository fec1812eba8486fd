"""From a place in a network, and the values that reach it, to a plan."""

import weakref
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import attrs

from armnn import ops
from armnn._plan.aliasing import Aliasing
from armnn._plan.assumptions import Assumptions
from armnn._plan.backends import Backends
from armnn._plan.batching import keeps_items_apart
from armnn._plan.entry import Argument, Entry
from armnn._plan.networks import unimplemented
from armnn._plan.partition import rewrite_partitions
from armnn._plan.passes import simplify
from armnn._plan.placement import FixedSizesError, Placer, unsupported
from armnn._plan.plan import Plan
from armnn._plan.tracer import SizesPinnedError, Stop, Tracer
from armnn._plan.transfers import insert_transfers
from armnn.errors import ArmnnError, InvalidArgumentError, ModelFormatError, UnsupportedError
from armnn.graph import Constant, Evaluator, Graph, Limits, Node, Shape, Tensor
from armnn.sizes._guards import Guards
from armnn.sizes._unknowns import Unknowns


class Planner:
    _tracer = Tracer

    def __init__(self, backends: Backends, limits: Limits, evaluator: Evaluator) -> None:
        self.backends, self.limits, self._evaluator = backends, limits, evaluator
        # Where a backend that takes no open sizes has taken a node, so that a trace is spared.
        self._likely_fixed: weakref.WeakKeyDictionary[Entry, str] = weakref.WeakKeyDictionary()

    def plan(self, entry: Entry, values: Sequence[Any]) -> Plan:
        """A plan that leaves open all the sizes that it can."""
        if not any(map(_has_open_sizes, entry.arguments, values)):
            return self.fixed_plan(entry, values, "")
        if reason := self.backends.why_sizes_are_fixed():
            return self.fixed_plan(entry, values, reason)
        if reason := self._likely_fixed.get(entry, ""):
            plan = self.fixed_plan(entry, values, reason)
            if not all(self.backends.takes_open_sizes(each.backend) for each in plan.placements):
                return plan
        try:
            return self._plan(entry, values, Unknowns(), "")
        except FixedSizesError as error:
            reason = self._likely_fixed[entry] = str(error)
        except Exception as error:  # If it is the model's fault, plain numbers tell it better.
            reason = f"open sizes failed with {error!r}"
        return self.fixed_plan(entry, values, reason)

    def keeps_items_apart(self, start: Entry, shapes: Sequence[Shape]) -> bool:
        return keeps_items_apart(start, shapes, self.limits, self._evaluator)

    def fixed_plan(self, entry: Entry, values: Sequence[Any], reason: str) -> Plan:
        try:
            return self._plan(entry, values, None, reason)
        except (ValueError, ArithmeticError, LookupError, MemoryError) as error:
            raise _misfit(error, entry, values) from error

    def _plan(
        self, entry: Entry, values: Sequence[Any], unknowns: Unknowns | None, why_fixed: str
    ) -> Plan:
        tracer, stop = self._trace(entry, values, unknowns)
        guards = unknowns.guards if unknowns else Guards()
        arguments = tuple(tracer.starts.values())
        live = _live_tensors(entry, tracer, stop)
        copies = [tracer.copies.get(tensor, tensor) for tensor in live]
        computed = [copy for copy in copies if not _is_known(copy)]
        inputs = [tensor for tensor in arguments if not _is_known(tensor)]

        guards.cause = "simplifying"
        graph = simplify(Graph.pruned(tracer.nodes, inputs, computed), self._evaluator)
        placer = Placer(self.backends, self._evaluator, guards)
        graph = placer.place(graph)
        if tracer.refused or placer.refused:
            refused = tracer.refused | dict(unimplemented(entry.graph, self.limits))
            raise self._refusal(entry, tracer, [*refused.items(), *placer.refused])
        caches = {}
        if stop.position == len(entry.graph.nodes):
            caches = _caches(entry, tracer, graph, _replaced(copies, computed, graph.outputs))

        guards.cause = "fusing"
        graph = rewrite_partitions(graph, self.backends)
        results = _replaced(copies, computed, graph.outputs)

        guards.cause = "laying memory out"
        graph, homes = insert_transfers(_with_plain_ports(graph), self.backends)
        updates = {results[index]: cache for index, cache in caches.items()}
        aliasing = Aliasing(graph, homes, self.backends, updates)
        guards.stop_learning()
        if unknowns:
            why_fixed = unknowns.why_pinned
        assumptions = Assumptions(
            entry, values, arguments, guards, self.backends, placer.declined, why_fixed
        )
        return Plan(
            entry,
            assumptions,
            arguments,
            attrs.evolve(graph, nodes=aliasing.nodes),
            homes,
            aliasing.storage(),
            tuple(placer.placements),
            tuple(zip(live, results, strict=True)),
            entry.graph.nodes[stop.position] if stop.is_control_flow else None,
            self._next_entry(entry, stop, dict(zip(live, copies, strict=True))),
        )

    def _refusal(
        self, entry: Entry, tracer: Tracer, refused: Iterable[tuple[Node, str]]
    ) -> UnsupportedError:
        return unsupported(refused)

    def _trace(
        self, entry: Entry, values: Sequence[Any], unknowns: Unknowns | None
    ) -> tuple[Tracer, Stop]:
        """Trace until no symbol is left that the others determine."""
        while True:
            tracer = self._tracer(self.limits, self._evaluator, unknowns)
            for argument, value in zip(entry.arguments, values, strict=True):
                tracer.add_argument(argument, value)
            try:
                stop = tracer.trace(entry.graph, entry.position)
            except SizesPinnedError:
                if not (unknowns and unknowns.solve()):
                    raise
            else:
                if not (unknowns and unknowns.solve()):
                    return tracer, stop

    def _next_entry(self, entry: Entry, stop: Stop, copies: dict[Tensor, Tensor]) -> Entry | None:
        graph, position = entry.graph, stop.position
        if position == len(graph.nodes):
            return None
        earlier = {each.tensor: each for each in entry.arguments}
        arguments: list[Argument] = []
        for tensor, copy in copies.items():
            argument = earlier.get(tensor) or Argument.traced(tensor, copy)
            if tensor in stop.as_sizes:
                name = tensor.name or f"count_{position}_{len(arguments)}"
                argument = argument.as_sizes(copy.size, name)
            if tensor in stop.pinned:
                argument = argument._replace(contents=None, is_pinned=True)
            arguments.append(argument)
        if stop.is_control_flow:
            arguments += map(Argument.declared, graph.nodes[position].outputs)
            position += 1
            needed = _read_from(graph, position)
            arguments = [argument for argument in arguments if argument.tensor in needed]
        return entry.later(position, tuple(arguments))


def _has_open_sizes(argument: Argument, value: Any) -> bool:
    return bool(argument.contents) or any(argument.dimensions(value))


def _is_known(tensor: Tensor) -> bool:
    """Whether a run has its value without running a node."""
    return tensor.is_constant or tensor.contents is not None


def _replaced(
    tensors: Sequence[Tensor], old: Sequence[Tensor], new: Sequence[Tensor]
) -> list[Tensor]:
    replacements = dict(zip(old, new, strict=True))
    return [replacements.get(tensor, tensor) for tensor in tensors]


def _live_tensors(entry: Entry, tracer: Tracer, stop: Stop) -> Sequence[Tensor]:
    """The network's tensors whose values are needed after the stop."""
    if tracer.refused:  # Go on with all, to name the nodes that the backends refuse as well.
        return list(tracer.copies)
    if stop.position == len(entry.graph.nodes):
        return entry.graph.outputs
    if stop.position == entry.position:
        return list(tracer.starts)
    needed = _read_from(entry.graph, stop.position)
    return [tensor for tensor in tracer.copies if tensor in needed]


def _caches(
    entry: Entry, tracer: Tracer, graph: Graph, results: Sequence[Tensor]
) -> dict[int, Tensor]:
    """The variables that a `CacheUpdate` alone changes, by the index of that among the results.

    These alone may change in place, since a run that fails can be made again to the same effect.
    """
    makers, uses, caches = graph.producers(), Counter(results), {}
    for index in range(-entry.variables, 0):
        cache, node = tracer.starts.get(entry.graph.inputs[index]), makers.get(results[index])
        is_update = node and isinstance(node.op, ops.CacheUpdate) and node.inputs[0] is cache
        if cache and is_update and uses[results[index]] == 1 and not uses[cache]:
            caches[index] = cache
    return caches


def _read_from(graph: Graph, position: int) -> set[Tensor]:
    return {*(tensor for node in graph.nodes[position:] for tensor in node.inputs), *graph.outputs}


def _with_plain_ports(graph: Graph) -> Graph:
    """Keep only the inputs that a node reads, and once each the outputs that a node makes."""
    read, made = graph.consumers(), graph.producers()
    inputs = tuple(tensor for tensor in graph.inputs if tensor in read)
    outputs = tuple(tensor for tensor in dict.fromkeys(graph.outputs) if tensor in made)
    return Graph(graph.nodes, inputs, outputs)


def _misfit(error: Exception, entry: Entry, values: Sequence[Any]) -> ArmnnError:
    if entry.source and not any(isinstance(value, Constant) for value in values):
        return ModelFormatError(f"{entry.source} is damaged or invalid: {error}")
    pairs = zip(entry.arguments, values, strict=True)
    given = [f"{argument.tensor.name!r} {list(value.shape)}" for argument, value in pairs]
    inputs = "these inputs" if entry.position or not given else f"inputs {', '.join(given)}"
    return InvalidArgumentError(f"the network cannot take {inputs}: {error}")
