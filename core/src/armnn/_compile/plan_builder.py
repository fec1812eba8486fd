"""One plan of a library: the points that it serves, and memory that is enough for them all."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple, cast

import numpy as np

from armnn._compile.domain import Domain
from armnn._plan.backends import Backends, blaming
from armnn._plan.plan import Plan
from armnn._run.execution_memory import ExecutionMemory
from armnn.backend import Exclusion, ICompiler, LibraryPlan, TensorHandle
from armnn.graph import Array, Tensor
from armnn.memory import HOST_ALIGNMENT, Region
from armnn.sizes import Binding, Evaluation, round_up
from armnn.sizes._guards import INT64_MAX, Bounds
from armnn.sizes._size import as_size

_CHUNK = 2**13  # Points at a time, so that an evaluation's registers stay in the cache.


class BuiltPlan(NamedTuple):
    plan: LibraryPlan
    result_bounds: Sequence[Sequence[Bounds]]  # For each result, those of each of its sizes.


class PlanBuilder:
    """Configures and links a plan. Only then are all its guards known, and so what it serves."""

    def __init__(self, plan: Plan, backends: Backends, domain: Domain, cleanup: ExitStack) -> None:
        self._plan, self._domain = plan, domain
        (self._compiler,) = cast("list[ICompiler]", list(backends.ready.values()))
        self._memory = ExecutionMemory(plan, backends)
        cleanup.callback(self._memory.close)  # Until then, later plans share its weights.
        self._context = self._memory.context
        self._context.sizes = Binding(plan.assumptions.symbols, plan.example)
        self._memory.set_up()
        self._linked = self._link()
        guards = plan.assumptions.guards
        self._exclusions = [
            Exclusion(as_size(each.size, guards), *each.excluded) for each in guards
        ]
        inputs = plan.arguments[: len(domain.inputs)]
        self._input_sizes = [size for tensor in inputs for size in tensor.shape]
        self._sources = plan.assumptions.sources
        self._results = [copy for _, copy in plan.results]

    def serves(self, points: Array) -> Array:
        """Whether it does, at each of these points."""
        guarded = [each.size for each in self._exclusions]
        verdicts = []
        for chunk, given, values in self._evaluate([*self._input_sizes, *guarded], points):
            fits = np.ones(len(chunk), bool)
            for size, expected in zip(given, values, strict=False):
                fits &= size == expected
            for exclusion, value in zip(self._exclusions, values[len(given) :], strict=True):
                fits &= (value < exclusion.low) | (value > exclusion.high)
            verdicts.append(fits)
        return np.concatenate(verdicts)

    def build(self, points: Array) -> BuiltPlan:
        """Give each tensor the most memory that it needs at any of these points."""
        handles, passed = dict(self._context.handles), self._passed_through()
        handles |= {each: self._context.create_tensor(self._compiler, each) for each in passed}
        extra = [handles[each] for each in passed]
        growing = [*self._memory.open_handles(), *extra]
        needs = self._bounds([handle.nbytes for handle in growing], points)
        for handle, need in zip(growing, needs, strict=True):
            handle.reserve(need.high)
        for handle in extra:
            handle.allocate()
        self._memory.acquire()
        roots = [handle for handle in handles.values() if handle.root is handle]
        offsets, arena_bytes = _end_to_end([*roots, *self._context.scratch_handles])
        self._memory.release()
        plan = LibraryPlan(
            self._linked,
            self._context.sizes,
            self._sources,
            self._exclusions,
            self._plan.arguments,
            self._results,
            handles,
            offsets,
            arena_bytes,
        )
        return BuiltPlan(plan, [self._bounds(result.shape, points) for result in self._results])

    def _link(self) -> object:
        compiler, functions = self._compiler, []
        for node in self._plan.graph.nodes:
            self._plan.assumptions.guards.cause = node
            with blaming(compiler.name, node), self._context.configuring(compiler):
                functions.append(compiler.configure_node(node, self._context))
        self._plan.assumptions.guards.cause = "linking"
        with blaming(compiler.name, "linking"):
            return compiler.link_ahead(functions, self._context)

    def _passed_through(self) -> list[Tensor]:
        """The arguments that are results, and that no node reads."""
        unread = (each for each in self._plan.arguments if each not in self._context.handles)
        return [each for each in unread if each in self._results and not each.is_constant]

    def _bounds(self, sizes: Sequence[int], points: Array) -> list[Bounds]:
        """The least and the largest value of each size."""
        if not sizes:
            return []
        bounds = [Bounds(INT64_MAX, 0)] * len(sizes)
        for _, _, values in self._evaluate(sizes, points):
            bounds = [
                Bounds(min(low, int(np.min(value))), max(high, int(np.max(value))))
                for (low, high), value in zip(bounds, values, strict=True)
            ]
        return bounds

    def _evaluate(
        self, sizes: Sequence[int], points: Array
    ) -> Iterator[tuple[Array, list[Array], list[Array]]]:
        """The points in chunks, each with the values there of the inputs' sizes and of `sizes`."""
        evaluation = Evaluation(self._plan.assumptions.symbols, sizes)
        for start in range(0, len(points), _CHUNK):
            chunk = points[start : start + _CHUNK]
            given = self._domain.sizes_at(chunk)
            yield chunk, given, evaluation.over([given[source] for source in self._sources])


def _end_to_end(handles: Sequence[TensorHandle]) -> tuple[dict[TensorHandle, int], int]:
    """Where each handle would lie if all their regions were one, and the size of that."""
    starts: dict[Region, int] = {}
    offsets, end = {}, 0
    for handle in handles:
        assert handle.region
        if handle.region not in starts:
            starts[handle.region] = end
            end += round_up(handle.region.size, HOST_ALIGNMENT)
        offsets[handle] = starts[handle.region] + handle.offset
    return offsets, end
