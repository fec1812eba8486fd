"""A stretch of a network, specialised for the values that reach it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import attrs

from armnn._plan.backends import Backends
from armnn._plan.outline import Outline
from armnn._plan.partition import rewrite_partitions
from armnn._plan.passes import simplify
from armnn._plan.placement import Placement, Placer, unsupported
from armnn._plan.schedule import Schedule
from armnn._plan.tracer import Shaped, Tracer
from armnn.errors import ArmnnError, InvalidArgumentError, ModelFormatError
from armnn.graph import Constant, Evaluator, Graph, Limits, Node, Tensor


@attrs.frozen(eq=False)
class Segment:
    """Maps the values that are live at its start to those at its end.

    Those are `picks` from the sequence (*starting values, *the schedule's outputs, *constants).
    """

    schedule: Schedule
    placements: tuple[Placement, ...]
    feeds: tuple[int, ...]  # The starting values that are the schedule's inputs.
    constants: tuple[Constant, ...]
    picks: tuple[int, ...]
    live: tuple[Tensor, ...]  # The network's tensors that the picks are values of.
    results: tuple[Tensor, ...]  # The same, with their static shapes.
    stop: int
    pinned: frozenset[Tensor]  # Those of `live` that the next segment needs as constants.
    driven: Node | None  # Control flow that comes before the next segment.
    is_last: bool
    makes_every_result: bool  # Whether the picks are the schedule's outputs, in order.


def signature(position: int, values: Iterable[Shaped]) -> Hashable:
    """What a segment is specialised for."""
    return position, *[
        value.key if type(value) is Constant else (value.shape, value.dtype) for value in values
    ]


@attrs.frozen
class Specializer:
    backends: Backends
    limits: Limits
    evaluator: Evaluator
    broken_file: str  # What is at fault if shapes do not fit. If empty, the caller's inputs are.

    def segment(self, outline: Outline, start: int, values: Mapping[Tensor, Shaped]) -> Segment:
        try:
            return self._segment(outline, start, values)
        except (ValueError, ArithmeticError, LookupError, MemoryError) as error:
            raise self._misfit(error, start, values) from error

    def _segment(self, outline: Outline, start: int, values: Mapping[Tensor, Shaped]) -> Segment:
        tracer = Tracer(values, self.limits, self.evaluator)
        ending = tracer.trace(outline, start)
        stop = ending.position
        if tracer.refused:  # Go on, to name the nodes that the backends refuse as well.
            live = tuple(tracer.copies)
        elif stop == len(outline.nodes):
            live = outline.results
        elif stop == start:
            live = tuple(values)
        else:
            live = tuple(tensor for tensor in tracer.copies if outline.is_live(tensor, stop))
        starts = list(tracer.starts.values())
        inputs = (tensor for tensor in starts if not tensor.is_constant)
        graph = Graph.pruned(tracer.nodes, inputs, (tracer.copies.get(t, t) for t in live))
        placer = Placer(self.backends, self.evaluator)
        graph = placer.place(simplify(graph, self.evaluator))
        if tracer.refused or placer.refused:
            refused = [*tracer.refused.items(), *outline.unimplemented(self.limits)]
            raise unsupported([*dict(refused).items(), *placer.refused])
        graph = rewrite_partitions(graph, self.backends)

        results, read = graph.outputs, graph.consumers()
        feeds = [i for i, tensor in enumerate(starts) if tensor in read and not tensor.is_constant]
        given = set(starts)
        fresh = [tensor for tensor in dict.fromkeys(results) if tensor not in given]
        computed = tuple(tensor for tensor in fresh if not tensor.constant)
        constants = {tensor: tensor.constant for tensor in fresh if tensor.constant}
        places = {tensor: index for index, tensor in enumerate((*starts, *computed, *constants))}
        graph = Graph(graph.nodes, tuple(starts[index] for index in feeds), computed)
        return Segment(
            Schedule.of(graph, self.backends),
            tuple(placer.placements),
            tuple(feeds),
            tuple(constants.values()),
            tuple(places[tensor] for tensor in results),
            live,
            results,
            stop,
            frozenset(ending.pinned),
            outline.nodes[stop] if ending.driven else None,
            is_last=stop == len(outline.nodes),
            makes_every_result=results == computed,
        )

    def _misfit(self, error: Exception, start: int, values: Mapping[Tensor, Shaped]) -> ArmnnError:
        if self.broken_file and not start and not any(map(_is_constant, values.values())):
            return ModelFormatError(f"{self.broken_file} is damaged or invalid: {error}")
        given: Sequence[str] = [f"{t.name!r} {list(value.shape)}" for t, value in values.items()]
        inputs = "these inputs" if start or not given else f"inputs {', '.join(given)}"
        return InvalidArgumentError(f"the network cannot take {inputs}: {error}")


def _is_constant(value: Shaped) -> bool:
    return isinstance(value, Constant)
