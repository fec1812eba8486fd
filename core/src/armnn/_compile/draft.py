"""One plan of a library: the points that it serves, and memory that is enough for them all."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import cast

import numpy as np

from armnn._compile.domain import Domain, chunks
from armnn._plan.backends import Backends, blaming
from armnn._plan.plan import Plan
from armnn._run.execution_memory import ExecutionMemory, end_to_end
from armnn.backend import Exclusion, ICompiler, LibraryPlan
from armnn.graph import Array, Tensor
from armnn.sizes import Binding, Evaluation
from armnn.sizes._guards import INT64_MAX
from armnn.sizes._size import as_size, expression_of


class Draft:
    """After `lay_out`, it has `finished`, and the least and largest sizes of each result."""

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
        atoms = [expression_of(size).atom for size in self._input_sizes]
        self._sources = [atoms.index(symbol) for symbol in plan.assumptions.symbols]
        self.results = [copy for _, copy in plan.results]

    def serves(self, points: Array) -> Array:
        """Whether it does, at each of these points."""
        guarded = [each.size for each in self._exclusions]
        evaluation = Evaluation(self._plan.assumptions.symbols, [*self._input_sizes, *guarded])
        verdicts = []
        for chunk in chunks(points):
            given = self._domain.sizes_at(chunk)
            values = evaluation.over([given[source] for source in self._sources])
            fits = np.ones(len(chunk), bool)
            for size, expected in zip(given, values, strict=False):
                fits &= size == expected
            for exclusion, value in zip(self._exclusions, values[len(given) :], strict=True):
                fits &= (value < exclusion.low) | (value > exclusion.high)
            verdicts.append(fits)
        return np.concatenate(verdicts)

    def lay_out(self, points: Array) -> None:
        """Give each tensor the most memory that it needs at any of these points."""
        handles, passed = dict(self._context.handles), self._passed_on()
        handles |= {each: self._context.create_tensor(self._compiler, each) for each in passed}
        extra = [handles[each] for each in passed]
        growing = [*self._memory.open_handles(), *extra]
        needs = self._extremes([handle.nbytes for handle in growing], points)
        for handle, (_, capacity) in zip(growing, needs, strict=True):
            handle.reserve(capacity)
        for handle in extra:
            handle.allocate()
        self._memory.acquire()
        roots = [handle for handle in handles.values() if handle.root is handle]
        offsets, arena_bytes = end_to_end([*roots, *self._context.scratch_handles])
        self._memory.release()
        self.bounds = [self._extremes(result.shape, points) for result in self.results]
        self.finished = LibraryPlan(
            self._linked,
            self._context.sizes,
            self._sources,
            self._exclusions,
            self._plan.arguments,
            self.results,
            handles,
            offsets,
            arena_bytes,
        )

    def _link(self) -> object:
        compiler, functions = self._compiler, []
        for node in self._plan.graph.nodes:
            self._plan.assumptions.guards.cause = node
            with blaming(compiler.name, node), self._context.configuring(compiler):
                functions.append(compiler.configure_node(node, self._context))
        self._plan.assumptions.guards.cause = "linking"
        with blaming(compiler.name, "linking"):
            return compiler.link_ahead(functions, self._context)

    def _passed_on(self) -> list[Tensor]:
        """The arguments that are results, and that no node reads."""
        unread = (each for each in self._plan.arguments if each not in self._context.handles)
        return [each for each in unread if each in self.results and not each.is_constant]

    def _extremes(self, sizes: Sequence[int], points: Array) -> list[tuple[int, int]]:
        """The least and the largest value of each size."""
        evaluation = Evaluation(self._plan.assumptions.symbols, sizes)
        extremes = [(INT64_MAX, 0)] * len(sizes)
        for chunk in chunks(points) if sizes else ():
            given = self._domain.sizes_at(chunk)
            values = evaluation.over([given[source] for source in self._sources])
            extremes = [
                (min(low, int(np.min(value))), max(high, int(np.max(value))))
                for (low, high), value in zip(extremes, values, strict=True)
            ]
        return extremes
