"""Everything that is decided about a static graph before it has memory."""

from collections.abc import Mapping
from itertools import groupby
from typing import Self

import attrs

from armnn._plan.backends import Backends
from armnn._plan.storage import Alias, Storage
from armnn._plan.transfers import Transfer, insert_transfers
from armnn.graph import Graph, Tensor


@attrs.frozen(eq=False)
class Schedule:
    graph: Graph  # The nodes that run. Inputs and outputs are all distinct, and none is constant.
    homes: Mapping[Tensor, str]
    aliases: Mapping[Tensor, Alias]
    # The first and last step of each intermediate tensor that is not an alias.
    lifetimes: Mapping[Tensor, tuple[int, int]]

    @classmethod
    def of(cls, graph: Graph, backends: Backends) -> Self:
        graph, homes = insert_transfers(graph, backends)
        storage = Storage(graph, homes, backends)
        graph = attrs.evolve(graph, nodes=storage.nodes)
        return cls(graph, homes, storage.aliases, _lifetimes(graph, storage))


def _lifetimes(graph: Graph, storage: Storage) -> dict[Tensor, tuple[int, int]]:
    ports = {*graph.inputs, *graph.outputs}
    lifetimes: dict[Tensor, tuple[int, int]] = {}
    for _, group in groupby(enumerate(graph.nodes), lambda entry: entry[1].backend):
        partition = list(group)
        for step, node in partition:
            # A copy is sure to be over only when its device is waited for.
            end = partition[-1][0] if isinstance(node.op, Transfer) else step
            for root in map(storage.root, (*node.inputs, *node.outputs)):
                if not root.is_constant and root not in ports:
                    first, last = lifetimes.get(root, (step, end))
                    lifetimes[root] = first, max(last, end)
    return lifetimes
