"""A second backend, for the nodes that the suite puts around a case."""

import attrs
import numpy as np

from armnn.backend import Function, HostBackend, IDeviceBackend, PlanContext, Status, View
from armnn.graph import Array, Node, Operator, Tensor
from armnn.ops import Concat, Slice
from armnn.plugin import CONTRACT_VERSION, hookimpl


@attrs.frozen
class Relay(Operator):
    """A copy, which only `Neighbour` runs."""

    def infer(self, x: Tensor) -> Tensor:
        return x.like()


class Neighbour(HostBackend):
    """Runs the nodes that the suite puts around a case, and never one of the case's own."""

    name = "Neighbour"

    def validate_node(self, node: Node) -> Status:
        is_mine = node.name == self.name and isinstance(node.op, Relay | Slice | Concat)
        return Status() if is_mine else Status("not its node")

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return True

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        sources, target = list(map(context.host, node.inputs)), context.host(node.output)
        return lambda: target.write(relay(node, *(each.array for each in sources))[0])


def relay(node: Node, *arrays: Array) -> list[Array]:
    if isinstance(node.op, Concat):
        return [np.concatenate(arrays, node.op.axis)]
    return [arrays[0][node.op.slices] if isinstance(node.op, Slice) else arrays[0]]


class NeighbourPlugin:
    ARMNN_CONTRACT = CONTRACT_VERSION

    @hookimpl
    def armnn_backends(self) -> list[type[IDeviceBackend]]:
        return [Neighbour]
