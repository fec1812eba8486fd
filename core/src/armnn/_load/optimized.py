"""A network with its backends chosen, and its first plan drafted if its shapes allow."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

import attrs

from armnn._load.backends import start_backends
from armnn._load.model import Model, Summary, UnreadGraph
from armnn._load.options import Options, Settings
from armnn._load.plan_source import PlanSource
from armnn._plan.entry import Entry
from armnn._plan.plan import Plan
from armnn._process import collecting_no_garbage
from armnn.errors import InvalidArgumentError, LimitError
from armnn.graph import UNKNOWN, Shape, Tensor, TensorInfo, refuse_if
from armnn.graph.shapes import is_known
from armnn.memory import ICustomAllocator
from armnn.plugin import Registry
from armnn.sizes import Binding, is_open

if TYPE_CHECKING:
    from armnn._plan.placement import Placement
    from armnn.network import Network

_TRIAL_SIZES = (64, 1)  # For unknown sizes other than the batch's.
_OPEN_BATCH = 2  # A plan for a batch of 1 serves no other.


class OptimizedNetwork:
    """What `optimize` gives, and `Runtime.load_network` takes. It holds no device memory."""

    def __init__(
        self,
        network: Network | Model,
        preferences: Sequence[str] | None,
        registry: Registry,
        allocators: Mapping[str, ICustomAllocator],
        options: Options,
    ) -> None:
        if not isinstance(network, Model):
            network = Model.holding(network, expected="a Network, such as read_model gives")
        self._model = model = network
        self._registry, self._preferences, self._options = registry, preferences, options
        self._settings = settings = Settings.of(options)
        with collecting_no_garbage():  # A backend imports its libraries as it starts.
            backends = start_backends(preferences, registry, allocators, settings)
        self._source = PlanSource(model, settings, backends, registry)
        store = self._source.store
        stored: Summary | None = store.summary if store else None
        summary = stored or Summary.of(model.network())

        inputs = reshaped(summary.inputs, settings.input_shapes)
        self._arguments = [*inputs.values(), *summary.variables]
        self._is_static = all(tensor.is_static for tensor in inputs.values())
        blamed = model.source if self._is_static and not settings.input_shapes else ""
        declared = [*summary.inputs.values(), *summary.variables]
        graph = UnreadGraph(model, declared) if stored else model.graph(declared)
        self._start = Entry.start(graph, self._arguments, blamed, len(summary.variables))

        self._drafts: list[Plan] = []
        self._summary = stored or self._completed(summary)
        if store:
            store.summary = self._summary
        # A reader may have to warn of state, and other files may be gone by the time of a run.
        if summary.variables or (model.file and model.file._external):
            model.network()
        self.inputs: dict[str, TensorInfo] = {name: each.info for name, each in inputs.items()}
        self.outputs: dict[str, TensorInfo] = dict(self._summary.outputs)

    @cached_property
    def placement(self) -> tuple[Placement, ...]:
        """Where each node of the first plan runs, if the shapes allow one."""
        plan = self._drafts[0] if self._drafts else self._first_plan()
        return plan.placements_at(plan.example) if plan else ()

    def open_placement(self) -> tuple[Placement, ...]:
        """As `placement`, from a plan that leaves even the batch open, and with `open_shapes`."""
        if self._is_static or not all(tensor.has_rank for tensor in self._arguments):
            return self.placement
        has_batch = any(tensor.shape[:1] == (UNKNOWN,) for tensor in self._arguments)
        for size in _TRIAL_SIZES:
            stand_ins = [_stand_in(tensor, _OPEN_BATCH, size) for tensor in self._arguments]
            with suppress(InvalidArgumentError, LimitError):
                plan = self._source.planner.plan(self._start, stand_ins)
                if has_batch and _OPEN_BATCH not in plan.example:
                    break  # A backend that takes no open sizes has fixed the trial batch.
                named = tuple(map(_with_open_shapes, plan.placements))
                sizes = [1 if each == _OPEN_BATCH else each for each in plan.example]
                return Binding(plan.assumptions.symbols, sizes).evaluate(named)
        return self.placement

    def _start_requiring(self, fed: tuple[str, ...]) -> Entry:
        """The start of the network in which these optional inputs are ordinary ones."""
        from armnn._plan.networks import graph_of

        network = self._model.network()
        graph = graph_of(network.requiring(fed))
        shaped = dict(zip(network.arguments, self._arguments, strict=True))
        like = [shaped.get(tensor, tensor) for tensor in graph.inputs]
        return Entry.start(graph, like, variables=len(network.variables), path=(fed,))

    def _completed(self, summary: Summary) -> Summary:
        """Draft the first plan, and add what it shows. What cannot run is refused at once."""
        from armnn._plan.networks import unimplemented
        from armnn._plan.placement import unsupported

        first = self._first_plan()
        if refused := list(unimplemented(self._start.graph, self._source.limits)):
            raise unsupported(refused)
        outputs = dict(summary.outputs)
        if first and first.next is None and self._is_static:
            for (name, info), (_, traced) in zip(outputs.items(), first.results, strict=False):
                outputs[name] = attrs.evolve(info, shape=traced.shape, dtype=traced.dtype)
        elif self._settings.input_shapes:  # The file's own output shapes may no longer hold.
            for name, info in outputs.items():
                outputs[name] = attrs.evolve(info, shape=info.shape and (None,) * len(info.shape))
        if first is None:
            return summary._replace(outputs=outputs)
        self._drafts.append(first)
        single = [_stand_in(tensor, 1, 1) for tensor in self._arguments]
        is_likely = self._only_batch_is_unknown and first.assumptions.serves(single)
        return summary._replace(outputs=outputs, likely=single if is_likely else None)

    @property
    def _only_batch_is_unknown(self) -> bool:
        return all(is_known(tensor.shape[1:]) for tensor in self._arguments)

    def _first_plan(self) -> Plan | None:
        """With unknown sizes, try likely ones."""
        if not all(tensor.has_rank for tensor in self._arguments):
            return None
        for size in _TRIAL_SIZES[::-1] if self._only_batch_is_unknown else _TRIAL_SIZES:
            batch = size if self._only_batch_is_unknown else 1
            stand_ins = [_stand_in(tensor, batch, size) for tensor in self._arguments]
            try:
                return self._source.planner.plan(self._start, stand_ins)
            except (InvalidArgumentError, LimitError):
                if self._is_static:
                    raise
        return None


def _with_open_shapes(entry: Placement) -> Placement:
    shapes = tuple(
        tuple(repr(size) if is_open(size) else size for size in tensor.shape)
        for tensor in entry.node.outputs
    )
    return attrs.evolve(entry, open_shapes=shapes)


def _stand_in(tensor: Tensor, batch: int, size: int) -> Tensor:
    sizes = [
        (size if axis else batch) if each is UNKNOWN else each
        for axis, each in enumerate(tensor.shape)
    ]
    return Tensor(tuple(sizes), tensor.dtype)


def reshaped(inputs: Mapping[str, Tensor], shapes: Mapping[str, Shape]) -> dict[str, Tensor]:
    result = dict(inputs)
    for name, shape in shapes.items():
        known = ", ".join(map(repr, inputs))
        refuse_if(name not in inputs, f"a shape is given for {name!r}, but the inputs are {known}")
        wrong_rank = inputs[name].has_rank and inputs[name].rank != len(shape)
        refuse_if(wrong_rank, f"{list(shape)} has the wrong rank for the input {inputs[name]}")
        result[name] = inputs[name].like(shape)
    return result
