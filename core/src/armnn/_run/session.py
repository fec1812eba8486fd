"""A loaded network."""

import weakref
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from armnn._fork import ForkSafeLock
from armnn._load.optimized import OptimizedNetwork
from armnn._plan.entry import Entry
from armnn._plan.networks import graph_of
from armnn._plan.placement import Placement
from armnn._run.background import Background
from armnn._run.execution import Observer
from armnn._run.executor import Executor, Run
from armnn._run.plan_cache import PlanCache
from armnn._run.ports import Ports
from armnn._run.reports import LayerCallback, LayerEvent, MemoryReport, PlanReport
from armnn._run.resident import Resident
from armnn.backend.config import available_cpus
from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Constant, TensorInfo, refuse_if

if TYPE_CHECKING:
    from armnn._runtime import Runtime


class Session:
    """Made by `load` or `Runtime.load_network`. Any number of threads may run it at once."""

    def __init__(self, optimized: OptimizedNetwork, runtime: "Runtime") -> None:
        self.inputs: dict[str, TensorInfo] = dict(optimized.inputs)
        self.outputs: dict[str, TensorInfo] = dict(optimized.outputs)
        self._network = network = optimized._recipe[0]
        self.optional_inputs = {name: each.info for name, each in network.optional_inputs.items()}
        self.metadata: Mapping[str, str | bytes] = MappingProxyType(network.metadata)
        self._optimized, self._runtime = optimized, runtime
        self._backends = optimized._planner.backends
        self._ports = Ports(optimized.inputs, optimized.outputs, self._backends)
        self._output_names = tuple(optimized.outputs)
        drafts = filter(None, [optimized._draft])
        self._plans = PlanCache(optimized._planner, optimized._working_memory, drafts)
        self._executor = Executor(
            optimized._start, self._plans, tuple(self.inputs), self._output_names
        )
        # By the optional inputs that runs have fed. The others stay constants, and fold.
        self._variants: dict[tuple[str, ...], tuple[Ports, Executor]] = {}
        self._closed = False
        self._free = weakref.finalize(self, self._plans.close)
        self._free.atexit = False  # Exit handlers and daemon threads may still run the session.
        self._state_lock = ForkSafeLock()
        self._state: list[Array | Resident] = []
        self.reset_state()
        self._background = Background(1 if self._state else available_cpus())
        self._last = Run()
        if optimized._likely is not None:
            self._executor.prepare(optimized._likely, self._last)
        if store := optimized._store:
            optimized._store = None  # Clones have nothing to add.
            for loaded in self._last.plans:
                store.keep(loaded.plan, loaded.save)

    def run(
        self, inputs: Any, out: Any = None, *, on_layer: LayerCallback | None = None
    ) -> dict[str, Array]:
        """Run on a dict of arrays by input name, or on a bare array if there is one input.

        `out` has an array to write into for every output. `on_layer` is called after each layer,
        with copies of its outputs.
        """
        return self._run(inputs, out, Observer(on_layer, True) if on_layer else None)

    def run_async(self, inputs: Any, out: Any = None) -> Future[dict[str, Array]]:
        """Queue a run. Leave the arrays alone until it is done. Stateful runs keep their order."""
        self._require_open()
        inputs = dict(inputs) if type(inputs) is dict else inputs
        return self._background.submit(partial(self.run, inputs, out))

    def profile(self, inputs: Any) -> list[LayerEvent]:
        """Run layer by layer, and tell how long each took."""
        events: list[LayerEvent] = []
        self._run(inputs, None, Observer(events.append, False))
        return events

    @property
    def placement(self) -> list[Placement]:
        """Where each node of the last run ran. Before any run, as far as that is known."""
        plans = self._last.plans.items()
        if not plans or any(loaded.plan.stored_memory for loaded, _ in plans):
            return list(self._optimized.placement)
        return [entry for loaded, sizes in plans for entry in loaded.plan.placements_at(sizes)]

    def can_batch(self, shapes: Mapping[str, Sequence[int]]) -> bool:
        """Whether one run on inputs of these shapes is sure to give each item its own result.

        The items lie along the first axis of every input and output. False if the graph does not
        prove it, as when a node looks across that axis or a model keeps state.
        """
        refuse_if(shapes.keys() != self.inputs.keys(), "give a shape for each input, by its name")
        ordered = [tuple(shapes[name]) for name in self.inputs]
        declared = [info.shape for info in self.inputs.values()]
        is_open = all(shape is None or shape[:1] == (None,) for shape in declared)
        if not is_open or len({shape[:1] for shape in ordered}) != 1 or not ordered[0]:
            return False
        planner, start = self._optimized._planner, self._optimized._start
        return ordered[0][0] < 2 or planner.keeps_items_apart(start, ordered)

    @property
    def plans(self) -> list[PlanReport]:
        """The plans that this session has made, and why: the last thousand, oldest first."""
        return list(self._plans.reports)

    @property
    def memory(self) -> MemoryReport:
        """The working memory of the last run, and the weights that are held."""
        run, blocks, steps = self._last, [], 0
        for loaded in run.plans:
            blocks += [
                attrs.evolve(
                    each, first_step=each.first_step + steps, last_step=each.last_step + steps
                )
                for each in loaded.memory.blocks
            ]
            steps += len(loaded.plan.graph.nodes)
        return MemoryReport(
            sum(plan.memory.arena_bytes for plan in run.plans),
            sum(plan.memory.lower_bound_bytes for plan in run.plans),
            sum(plan.memory.scratch_bytes for plan in run.plans),
            sum(manager.size for manager in self._backends.weights.values()),
            run.copied_bytes,
            tuple(blocks),
        )

    @property
    def state(self) -> dict[str, Array]:
        """A copy of what each named variable holds now."""
        pairs = zip(self._network.variables, self._state, strict=True)
        return {each.tensor.name: np.array(value) for each, value in pairs if each.tensor.name}

    def update_state(self, values: Mapping[str, Array]) -> None:
        """Set the variables that `values` names, such as from another signature's `state`."""
        self._require_open()
        variables = [each.tensor for each in self._network.variables]
        infos = {each.name: each.info for each in variables if each.name and each.name in values}
        checked = Ports(infos, {}, self._backends).arguments({name: values[name] for name in infos})
        given = {name: Constant.of(each).read() for name, each in zip(infos, checked, strict=True)}
        with self._state_lock:
            state = list(self._state)
            for index, variable in enumerate(variables):
                if (new := given.get(variable.name)) is not None:
                    # A cache goes straight to its backend, so that it is not held twice.
                    old = state[index]
                    state[index] = old.beside(new) if type(old) is Resident else new
            self._state = state

    def reset_state(self) -> None:
        """Put a stateful model back as it was when loaded."""
        self._require_open()
        with self._state_lock:
            self._state = [constant.read() for constant in self._optimized._initial_state]

    def clone(self) -> "Session":
        """A session that shares these weights, starts with fresh state and is closed on its own."""
        self._require_open()
        return self._runtime.load_network(self._optimized)

    def close(self) -> None:
        """Free the memory. Runs in progress finish, and free theirs; queued ones raise."""
        self._closed = True
        self._background.close()
        pairs = zip(self._state, self._optimized._initial_state, strict=True)
        self._state = [first.read() if type(now) is Resident else now for now, first in pairs]
        self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the network, weights and state, and loads them for itself."""
        self._require_open()
        refuse_if(self._runtime._allocators, "custom allocators cannot go to another process")
        return self._runtime._reload, self._optimized._recipe, {"_state": self._state}

    def _run(self, inputs: Any, out: Any, observer: Observer | None) -> dict[str, Array]:
        self._require_open()
        ports, executor = self._ports, self._executor
        if self.optional_inputs and isinstance(inputs, Mapping):
            ports, executor = self._variant(
                tuple(filter(inputs.__contains__, self.optional_inputs))
            )
        arguments = ports.arguments(inputs)
        destinations = () if out is None else ports.destinations(out, arguments)
        if observer:
            prepare = partial(self._executor.prepare, self._optimized._arguments, Run())
            self._plans.replace_stored(prepare)
        run = Run(observer)
        if self._state:
            with self._state_lock:
                results = executor.run(arguments + self._state, run, destinations)
                self._state = results[len(self._output_names) :]
        else:
            results = executor.run(arguments, run, destinations)
        self._last = run
        if self._plans.is_exceeded:
            self._plans.give_back(run.plans)
        if out is not None:
            results = [getattr(each, "buffer", each) for each in results]
        return dict(zip(self._output_names, results))  # noqa: B905 - A keyword costs 0.2 us.

    def _variant(self, fed: tuple[str, ...]) -> tuple[Ports, Executor]:
        if not fed:
            return self._ports, self._executor
        if fed not in self._variants:
            inputs = self.inputs | {name: self.optional_inputs[name] for name in fed}
            network, fixed = self._network.requiring(fed), self._optimized._start.arguments
            start = Entry.start(graph_of(network), variables=len(network.variables))
            known = {argument.tensor: argument for argument in fixed}  # As input_shapes had them.
            arguments = tuple(known.get(each.tensor, each) for each in start.arguments)
            start = attrs.evolve(start, arguments=arguments)
            executor = Executor(start, self._plans, tuple(inputs), self._output_names)
            ports = Ports(inputs, self.outputs, self._backends)
            self._variants.setdefault(fed, (ports, executor))
        return self._variants[fed]

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidArgumentError("this session is closed; load the model again")
