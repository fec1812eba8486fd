"""Keeping the plan of a model file with fixed shapes, so that the next process need not make it."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np

from armnn._load import plan_files
from armnn._load.options import Settings
from armnn._plan.assumptions import Assumptions
from armnn._plan.backends import Backends
from armnn._plan.entry import Entry
from armnn._plan.plan import Plan
from armnn._plan.storage import Storage
from armnn._process import IMPORTED_AT
from armnn.backend import HOST, Precompiled
from armnn.graph import Graph, Node, Tensor
from armnn.plugin import Registry
from armnn.sizes._guards import Guards

_LARGEST_SHARE = 4  # No one model may push all the others out.


class PlanStore:
    """A plan is found by all that decides it, and is used if no source file has changed since."""

    def __init__(
        self, model: str, settings: Settings, backends: Backends, registry: Registry
    ) -> None:
        self._backends = backends
        self._backend = first = next(iter(backends.ready.values()))
        self._packages = {"armnn", *(plugin.package for plugin in registry.plugins)}
        is_able = "save_linked" in vars(type(first)) and first.memory_space == HOST
        is_customised = registry.allocators or registry.memory_managers or settings.backend_options
        self._key = ""
        # What a custom operator builds may depend on any file or setting.
        if is_able and not is_customised and not registry.operators and plan_files.most_bytes():
            plugins = [(each.name, each.distribution, each.problem) for each in registry.plugins]
            installation = __file__, sys.version, np.__version__, plugins
            choices = settings, list(backends.ready), first.describe_device()
            self._key = repr((model, choices, installation))

    def restore(self, start: Entry, values: Sequence[Tensor], source: str) -> Plan | None:
        file = plan_files.find(self._key) if self._key else None
        if file is None or _stamps(file.facts["sources"]) != file.facts["sources"]:
            return None
        arguments = tuple(each.like() for each in values)
        outputs = tuple(Tensor(shape, dtype) for shape, dtype in file.facts["outputs"])
        op = Precompiled(file.facts["linked"], file.nbytes, file.read_into)
        node = Node(op, arguments, outputs, source, backend=self._backend.name)
        graph = Graph((node,), arguments, outputs)
        homes = dict.fromkeys((*arguments, *outputs), HOST)
        return Plan(
            start,
            Assumptions(start, values, arguments, Guards(), self._backends, (), ""),
            arguments,
            graph,
            homes,
            Storage(graph, homes, self._backends, {}),
            placements=(),
            results=tuple(zip(start.graph.outputs, outputs, strict=True)),
            control_flow=None,
            next=None,
            stored_memory=file.facts["memory"],
        )

    def keep(self, plan: Plan, save: Callable[[BinaryIO], tuple[Any, Any]]) -> None:
        """`save` writes the data, and returns the backend's description and the memory's."""
        if not self._key or not self._is_worth_keeping(plan):
            return
        modules = (
            module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in self._packages
        )
        sources = _stamps(filter(None, (getattr(each, "__file__", None) for each in modules)))

        def write(file: BinaryIO) -> object:
            linked, memory = save(file)
            outputs = [(tensor.shape, tensor.dtype.str) for tensor in plan.graph.outputs]
            facts = {"sources": sources, "outputs": outputs, "linked": linked, "memory": memory}
            return None if linked is None else facts

        if sources:
            plan_files.keep(self._key, write)

    def _is_worth_keeping(self, plan: Plan) -> bool:
        """Only one function, from all the arguments to all the results, can be one node."""
        graph, name = plan.graph, self._backend.name
        return (
            plan.stored_memory is None
            and plan.next is None
            and graph.inputs == plan.arguments
            and graph.outputs == tuple(copy for _, copy in plan.results)
            and all(node.backend == name for node in graph.nodes)
            and not plan.storage.residents
            and self._backends.weights[name].size * _LARGEST_SHARE <= plan_files.most_bytes()
        )


def _stamps(files: Iterable[str]) -> dict[str, list[int]] | None:
    """The size and time of each file, unless one is gone or may be newer than the running code."""
    try:
        statuses = {file: os.stat(file) for file in files}  # noqa: PTH116 - A Path costs as much.
    except OSError:
        return None
    if any(status.st_ctime_ns >= IMPORTED_AT for status in statuses.values()):
        return None
    return {file: [status.st_size, status.st_mtime_ns] for file, status in statuses.items()}
