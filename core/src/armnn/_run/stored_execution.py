"""An execution of a stored plan, whose precompiled nodes are restored and not configured."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from armnn._plan.backends import blaming
from armnn._plan.precompiled import Precompiled, WeightsReader
from armnn._run.execution import Execution, LinkedStep
from armnn.backend import Function, HostTensor, SavedFunction
from armnn.backend.digests import bytes_of
from armnn.graph import Node


class StoredExecution(Execution):
    def _configure_node(self, node: Node) -> Function:
        """For a precompiled node, claim its memory, and return what gives its linked function."""
        if not isinstance(op := node.op, Precompiled):
            return super()._configure_node(node)
        backend, context = self._backends.ready[node.backend], self.context
        handles = dict(context.handles)
        read = cast("WeightsReader", self._plan.read_weights)
        with blaming(node.backend, node.name):
            for tensors in op.scratch:
                with context.configuring(backend):
                    handles |= {each: context.scratch(each.shape, each.dtype) for each in tensors}
            with context.configuring(backend):
                for tensor, digest in op.digests.items():
                    fill = partial(_fill, read, digest)
                    handles[tensor] = context.stored_weights(digest, tensor, fill)
        saved = SavedFunction(op.description, [handles[tensor] for tensor in op.tensors])
        return partial(backend.restore_linked, saved, context)

    def _link(self, nodes: Sequence[Node]) -> list[LinkedStep]:
        node = nodes[0]
        if not isinstance(node.op, Precompiled):
            return super()._link(nodes)
        with blaming(node.backend, node.name):
            function = cast("Function", self._functions[node]())
        return [LinkedStep(function, node.backend, node.name)]


def _fill(read: WeightsReader, digest: str, handle: HostTensor) -> None:
    read(digest, bytes_of(handle.array))
