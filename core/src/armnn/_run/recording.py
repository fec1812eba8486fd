"""What a later process needs of an execution, to set up the like without planning or packing."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import cast

from armnn._plan.backends import Backends, blaming
from armnn._plan.precompiled import Precompiled
from armnn._run.execution import Execution
from armnn._store.store import Recording
from armnn.backend import HostTensor, PlanContext, SavedFunction, TensorHandle
from armnn.backend.digests import bytes_of
from armnn.graph import Node


def record(execution: Execution, nodes: Sequence[Node], backends: Backends) -> Recording | None:
    """None, unless each partition's backend either saves it or can configure it again."""
    context, recording = execution.context, Recording([], {})
    scratch = dict(zip(nodes, context.scratch_by_node, strict=False))
    for name, group in groupby(nodes, lambda node: node.backend):
        partition = list(group)
        if backends.takes_stored_nodes(name):
            recording.nodes.extend(partition)
            continue
        if not backends.saves_functions(name) or partition[0] not in execution.linked:
            return None
        function, _, task = execution.linked[partition[0]]
        with blaming(name, task):
            saved = backends.ready[name].save_linked(function)
        if saved is None:
            return None
        op = _precompiled(saved, map(scratch.__getitem__, partition), context)
        recording.nodes.append(Node(op, (), (), str(task), backend=name))
        for handle in filter(context.weight_keys.__contains__, saved.handles):
            array = cast("HostTensor", handle).array
            recording.weights[op.digests[handle.tensor]] = bytes_of(array)
    return recording


def _precompiled(
    saved: SavedFunction, scratch: Iterable[Sequence[TensorHandle]], context: PlanContext
) -> Precompiled:
    digests = context.weight_keys
    return Precompiled(
        saved.description,
        [handle.tensor for handle in saved.handles],
        [[handle.tensor for handle in handles] for handles in scratch if handles],
        {handle.tensor: str(digests[handle]) for handle in saved.handles if handle in digests},
    )
