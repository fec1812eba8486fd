"""Running a network: plan after plan, with the branches and loops that lie between them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import attrs
import numpy as np

from armnn._plan.entry import Argument, Entry
from armnn._plan.plan import Plan
from armnn._run.execution import Observer
from armnn._run.loaded_plan import LoadedPlan, Sizes
from armnn._run.plan_cache import PlanCache
from armnn._run.ports import check_destination
from armnn.backend import DeviceBuffer
from armnn.errors import InvalidArgumentError, MemoryImportError, ReplanError, UnsupportedError
from armnn.graph import Array, Constant, Node, Tensor, refuse_if
from armnn.graph.values import Opaque, Value, as_array
from armnn.sizes import Binding

if TYPE_CHECKING:
    from armnn.network import ControlFlow, Network


@attrs.define(eq=False)
class Run:
    """The record of one call of `Session.run`."""

    observer: Observer | None = None
    plans: dict[LoadedPlan, Sizes] = attrs.field(factory=dict)
    copied_bytes: int = 0
    loop_trips: int = 0


class Executor:
    """`inputs` and `outputs` name the first arguments and results, which face the caller."""

    def __init__(
        self,
        start: Entry,
        cache: PlanCache,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
    ) -> None:
        self._start, self._cache, self._outputs = start, cache, outputs
        self._inputs = dict(zip(start.graph.inputs, inputs, strict=False))
        self._subgraphs: dict[Network, Executor] = {}

    def prepare(self, values: Sequence[Any], run: Run) -> None:
        """Load the first plan for values of these shapes."""
        loaded, sizes = self._cache.find(self._start, values, self._port_names)
        run.plans[loaded] = sizes

    def run(self, values: list[Any], run: Run, out: Sequence[Any] = ()) -> list[Any]:
        """The results, as arrays that nothing else holds. `out` has arrays to use for the first."""
        entry = self._start
        while True:
            loaded, sizes = self._cache.find(entry, values, self._port_names)
            if run.observer and loaded.plan.is_stored:
                loaded, sizes = self._cache.replace_stored(loaded, values, self._port_names)
            run.plans[loaded] = sizes
            plan, routes = loaded.plan, loaded.routes
            outputs: list[Any] = [None] * len(plan.graph.outputs)
            if out and plan.next is None:
                self._aim(loaded, sizes, out, outputs)
            feeds = values if routes.feeds_all else [values[index] for index in routes.feeds]
            try:
                run.copied_bytes += loaded.run(sizes, feeds, outputs, run.observer)
            except ReplanError:
                if not plan.is_stored:
                    raise
                del run.plans[loaded]  # It had to read its weights again, and they are damaged.
                self._cache.replace_stored(loaded, values, self._port_names)
                continue
            if plan.next is None and routes.is_direct:
                return outputs
            results = routes.results(values, outputs, sizes)
            if plan.next is None:
                return self._deliver(results, outputs, out, run)
            held = {tensor: value for (tensor, _), value in zip(plan.results, results, strict=True)}
            entry = plan.next
            if plan.control_flow:
                held |= self._follow(plan.control_flow, entry.position, held, run)
            values = [_as_argument(each, held[each.tensor]) for each in entry.arguments]

    def _port_names(self, plan: Plan) -> tuple[list[str | None], list[str | None]]:
        tensors = (argument.tensor for argument in plan.entry.arguments)
        inputs = dict(zip(plan.arguments, map(self._inputs.get, tensors), strict=True))
        results = (copy for _, copy in plan.results)
        outputs = dict(zip(results, () if plan.next else self._outputs, strict=False))
        return list(map(inputs.get, plan.graph.inputs)), list(map(outputs.get, plan.graph.outputs))

    def _aim(
        self, loaded: LoadedPlan, sizes: Sizes, out: Sequence[Any], outputs: list[Any]
    ) -> None:
        """Check the caller's arrays before anything is written, and have the plan fill them."""
        plan = loaded.plan
        binding = Binding(plan.assumptions.symbols, sizes) if sizes else None
        for name, array, (_, tensor), source in zip(
            self._outputs, out, plan.results, loaded.routes.sources, strict=False
        ):
            shape = binding.evaluate(tensor.shape) if binding else tensor.shape
            check_destination(name, array, shape, tensor.dtype)
            index = source - len(plan.arguments)
            if 0 <= index < len(outputs) and outputs[index] is None:
                outputs[index] = array
            elif isinstance(array, DeviceBuffer):
                raise MemoryImportError(f"output {name!r} is not made on a device; pass an array")

    def _deliver(
        self, results: list[Any], outputs: list[Any], out: Sequence[Any], run: Run
    ) -> list[Any]:
        """Copy each result that is an argument, a constant, or the same as an earlier one."""
        unclaimed = set(map(id, outputs))
        for index, result in enumerate(results):
            if id(result) in unclaimed:
                unclaimed.remove(id(result))
                continue
            if isinstance(result, Opaque):
                if index < len(self._outputs):
                    raise UnsupportedError(
                        f"output {self._outputs[index]!r} is {result.description}; "
                        "export the model with tensors as its outputs"
                    )
                continue
            source = as_array(result)
            results[index] = out[index] if index < len(out) else np.empty_like(source, order="C")
            results[index][...] = source
            if index < len(self._outputs):
                run.copied_bytes += source.nbytes
        return results

    def _follow(
        self, node: Node, position: int, held: Mapping[Tensor, Value], run: Run
    ) -> dict[Tensor, Value]:
        """Run the branch or the loop that comes before `position`."""
        from armnn.network import Loop, While

        op, limits = cast("ControlFlow", node.op), self._cache.source.limits

        def run_subgraph(network: Network, values: Sequence[Value]) -> list[Array]:
            expected = len(network.arguments)
            refuse_if(len(values) != expected, f"a subgraph takes {expected}, not {len(values)}")
            if isinstance(op, Loop | While) and network is op.body:
                run.loop_trips += 1  # Counted over the whole run, or nesting would multiply them.
                limits.check("loop_trips", run.loop_trips, "a run")
            return self._subgraph(network, op, position).run(list(values), run)

        values = [held[t] if t.constant is None else t.constant for t in node.inputs]
        try:
            results = op.drive(run_subgraph, limits, values)
            return dict(zip(node.outputs, results[: len(node.outputs)], strict=True))
        except (ValueError, IndexError) as error:
            raise InvalidArgumentError(f"{node}: {error}") from error

    def _subgraph(self, network: Network, op: ControlFlow, position: int) -> Executor:
        if network not in self._subgraphs:
            from armnn._plan.networks import graph_of

            path = None  # An operator may make a network for the values that it is given.
            if self._start.path is not None and network in op.subgraphs:
                path = (*self._start.path, position, op.subgraphs.index(network))
            start = Entry.start(graph_of(network), path=path)
            self._subgraphs.setdefault(network, Executor(start, self._cache))
        return self._subgraphs[network]


def _as_argument(argument: Argument, value: Any) -> Any:
    if argument.is_pinned and type(value) is not Constant:
        return Constant.of(value)
    return np.asarray(as_array(value)) if argument.contents else value
