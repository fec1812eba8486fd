"""A loaded network."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import attrs
import numpy as np

from armnn._fork import ForkSafeLock
from armnn._load.optimized import OptimizedNetwork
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
    from concurrent.futures import Future

    from armnn._plan.placement import Placement
    from armnn._runtime import Runtime


class Session:
    """Made by `load` or `Runtime.load_network`. Any number of threads may run it at once."""

    def __init__(self, optimized: OptimizedNetwork, runtime: Runtime) -> None:
        self.inputs: dict[str, TensorInfo] = dict(optimized.inputs)
        self.outputs: dict[str, TensorInfo] = dict(optimized.outputs)
        self._summary = summary = optimized._summary
        self.optional_inputs = dict(summary.optional_inputs)
        self.metadata: Mapping[str, str | bytes] = MappingProxyType(summary.metadata)
        self._optimized, self._runtime = optimized, runtime
        self._backends = optimized._source.backends
        self._ports = Ports(optimized.inputs, optimized.outputs, self._backends)
        self._output_names = tuple(optimized.outputs)
        working_memory = optimized._settings.working_memory
        self._plans = PlanCache(optimized._source, working_memory, optimized._drafts)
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
        if summary.likely is not None:
            self._executor.prepare(summary.likely, self._last)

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
        if not plans:
            return list(self._optimized.placement)
        source = self._optimized._source
        return [each for loaded, sizes in plans for each in source.placements(loaded.plan, sizes)]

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
        planner, start = self._optimized._source.planner, self._optimized._start
        return ordered[0][0] < 2 or planner.keeps_items_apart(start, ordered)

    @property
    def plans(self) -> list[PlanReport]:
        """The plans that this session has made, and why: the last thousand, oldest first."""
        return list(self._plans.reports)

    @property
    def memory(self) -> MemoryReport:
        """The working memory of the last run, and the weights that are held."""
        run = self._last
        blocks, steps = [], 0
        for loaded in run.plans:
            blocks += [
                attrs.evolve(
                    each, first_step=each.first_step + steps, last_step=each.last_step + steps
                )
                for each in loaded.memory.blocks
            ]
            steps += loaded.plan.storage.step_count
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
        pairs = zip(self._summary.variables, self._state, strict=True)
        return {tensor.name: np.array(value) for tensor, value in pairs if tensor.name}

    def update_state(self, values: Mapping[str, Array]) -> None:
        """Set the variables that `values` names, such as from another signature's `state`."""
        self._require_open()
        variables = list(self._summary.variables)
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
            self._state = [constant.read() for constant in self._summary.variables.values()]

    def clone(self) -> Session:
        """A session that shares these weights, starts with fresh state and is closed on its own."""
        self._require_open()
        return self._runtime.load_network(self._optimized)

    def close(self) -> None:
        """Free the memory. Runs in progress finish, and free theirs; queued ones raise."""
        self._closed = True
        self._background.close()
        pairs = zip(self._state, self._summary.variables.values(), strict=True)
        self._state = [initial.read() if type(now) is Resident else now for now, initial in pairs]
        self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets the network, weights and state, and loads them for itself."""
        self._require_open()
        refuse_if(self._runtime._allocators, "custom allocators cannot go to another process")
        optimized = self._optimized
        recipe = optimized._model.network(), optimized._preferences, optimized._options
        return self._runtime._reload, recipe, {"_state": self._state}

    def _run(self, inputs: Any, out: Any, observer: Observer | None) -> dict[str, Array]:
        self._require_open()
        ports, executor = self._ports, self._executor
        if self.optional_inputs and isinstance(inputs, Mapping):
            ports, executor = self._variant(inputs)
        arguments = ports.arguments(inputs)
        destinations = () if out is None else ports.destinations(out, arguments)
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

    def _variant(self, given: Mapping[str, Any]) -> tuple[Ports, Executor]:
        """What runs the network with the optional inputs that are among those given."""
        fed = tuple(name for name in self.optional_inputs if name in given)
        if not fed:
            return self._ports, self._executor
        if fed not in self._variants:
            inputs = self.inputs | {name: self.optional_inputs[name] for name in fed}
            start = self._optimized._start_requiring(fed)
            executor = Executor(start, self._plans, tuple(inputs), self._output_names)
            ports = Ports(inputs, self.outputs, self._backends)
            self._variants.setdefault(fed, (ports, executor))
        return self._variants[fed]

    def _require_open(self) -> None:
        if self._closed:
            raise InvalidArgumentError("this session is closed; load the model again")
