"""A network with its backends chosen, and its first plan drafted if its shapes allow."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

import attrs

from armnn._load.backends import start_backends
from armnn._load.options import Options, Settings
from armnn._load.plan_store import PlanStore
from armnn._plan.entry import Entry
from armnn._plan.networks import graph_of, unimplemented
from armnn._plan.placement import Placement, unsupported
from armnn._plan.plan import Plan
from armnn._plan.planner import Planner
from armnn.errors import InvalidArgumentError, LimitError
from armnn.graph import UNKNOWN, Shape, Tensor, TensorInfo, refuse_if
from armnn.graph.shapes import is_known
from armnn.memory import ICustomAllocator
from armnn.network import Network
from armnn.plugin import Registry
from armnn.sizes import Binding, is_open

_TRIAL_SIZES = (64, 1)  # For unknown sizes other than the batch's.
_OPEN_BATCH = 2  # A plan for a batch of 1 serves no other.


class OptimizedNetwork:
    """What `optimize` gives, and `Runtime.load_network` takes. It holds no device memory."""

    def __init__(
        self,
        network: Network,
        preferences: Sequence[str] | None,
        registry: Registry,
        allocators: Mapping[str, ICustomAllocator],
        options: Options,
        fingerprint: str = "",
    ) -> None:
        if not isinstance(network, Network):
            kind = type(network).__name__
            raise InvalidArgumentError(f"expected a Network, such as read_model gives, not {kind}")
        refuse_if(not network.results, "the network has no outputs; mark one with Network.output")
        settings = Settings.of(options)
        self._recipe = network.snapshot(), preferences, options
        self._registry = registry
        self._initial_state = [variable.initial for variable in network.variables]
        self._working_memory = settings.working_memory
        inputs = reshaped(network.inputs, settings.input_shapes)
        self._arguments = arguments = [*inputs.values(), *network.arguments[len(inputs) :]]
        self._is_static = all(tensor.is_static for tensor in inputs.values())
        source = network.source if self._is_static and not settings.input_shapes else ""
        self._start = Entry.start(graph_of(network), arguments, source, len(network.variables))
        self._planner = Planner(
            start_backends(preferences, registry, allocators, settings),
            settings.limits or network.limits,
            registry.evaluator,
        )
        # Arguments like those that a run will probably bring, for loading to prepare for.
        self._likely: list[Tensor] | None = None
        self._store: PlanStore | None = None
        first = None
        # Only `load` gives one, since a caller may have changed a network that it has held.
        if fingerprint and all(tensor.is_static for tensor in arguments):
            self._store = PlanStore(fingerprint, settings, self._planner.backends, registry)
            if first := self._store.restore(self._start, arguments, network.source):
                self._likely = arguments
        self._draft = first = first or self._first_plan(arguments)
        if refused := list(unimplemented(self._start.graph, self._planner.limits)):
            raise unsupported(refused)

        self.inputs: dict[str, TensorInfo] = {name: each.info for name, each in inputs.items()}
        self.outputs: dict[str, TensorInfo] = {
            name: each.info for name, each in network.outputs.items()
        }
        if first and first.next is None and self._is_static:
            for (name, info), (_, traced) in zip(self.outputs.items(), first.results, strict=False):
                self.outputs[name] = attrs.evolve(info, shape=traced.shape, dtype=traced.dtype)
        elif settings.input_shapes:  # The file's own output shapes may no longer hold.
            for name, info in self.outputs.items():
                unknown = info.shape and (None,) * len(info.shape)
                self.outputs[name] = attrs.evolve(info, shape=unknown)

    @cached_property
    def placement(self) -> tuple[Placement, ...]:
        """Where each node of the first plan runs, if the shapes allow one."""
        plan = self._draft
        if plan and plan.stored_memory:
            plan = self._planner.plan(self._start, self._arguments)
        return plan.placements_at(plan.example) if plan else ()

    def open_placement(self) -> tuple[Placement, ...]:
        """As `placement`, from a plan that leaves even the batch open, and with `open_shapes`."""
        if self._is_static or not all(tensor.has_rank for tensor in self._arguments):
            return self.placement
        has_batch = any(tensor.shape[:1] == (UNKNOWN,) for tensor in self._arguments)
        for size in _TRIAL_SIZES:
            stand_ins = [_stand_in(tensor, _OPEN_BATCH, size) for tensor in self._arguments]
            with suppress(InvalidArgumentError, LimitError):
                plan = self._planner.plan(self._start, stand_ins)
                if has_batch and _OPEN_BATCH not in plan.example:
                    break  # A backend that takes no open sizes has fixed the trial batch.
                named = tuple(map(_with_open_shapes, plan.placements))
                sizes = [1 if each == _OPEN_BATCH else each for each in plan.example]
                return Binding(plan.assumptions.symbols, sizes).evaluate(named)
        return self.placement

    def _first_plan(self, arguments: Sequence[Tensor]) -> Plan | None:
        """With unknown sizes, try likely ones, so that what cannot run is refused at once."""
        if not all(tensor.has_rank for tensor in arguments):
            return None
        only_batch_is_unknown = all(is_known(each.shape[1:]) for each in arguments)
        for size in _TRIAL_SIZES[::-1] if only_batch_is_unknown else _TRIAL_SIZES:
            batch = size if only_batch_is_unknown else 1
            stand_ins = [_stand_in(tensor, batch, size) for tensor in arguments]
            try:
                plan = self._planner.plan(self._start, stand_ins)
            except (InvalidArgumentError, LimitError):
                if self._is_static:
                    raise
            else:
                if only_batch_is_unknown and batch == 1:
                    self._likely = stand_ins
                return plan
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
        refuse_if(name not in inputs, f"input_shapes names {name!r}, but the inputs are {known}")
        wrong_rank = inputs[name].has_rank and inputs[name].rank != len(shape)
        refuse_if(wrong_rank, f"input_shapes gives {list(shape)} for the input {inputs[name]}")
        result[name] = inputs[name].like(shape)
    return result
