"""A backend for two operators that are one matrix product: dense layers and 1x1 convolutions."""

import numpy as np

import armnn
from armnn import ops
from armnn.backend import Function, HostBackend, PlanContext, Status
from armnn.graph import Node

ARMNN_CONTRACT = 1


class Tutorial(HostBackend):
    name = "Tutorial"

    def validate_node(self, node: Node) -> Status:
        if not isinstance(op := node.op, ops.FullyConnected | ops.Conv2d):
            return Status("it has only FullyConnected and Conv2d")
        x, weights, _ = node.inputs
        if x.dtype != np.float32 or weights.dtype != np.float32 or not weights.is_constant:
            return Status("it needs float32, and constant weights")
        if isinstance(op, ops.Conv2d):
            geometry = weights.shape[1:3], op.strides, op.pads, op.groups
            if geometry != ((1, 1), (1, 1), ((0, 0), (0, 0)), 1):
                return Status("the convolution is not a plain 1x1")
        return Status()

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        assert isinstance(node.op, ops.FullyConnected | ops.Conv2d)
        low, high = node.op.clamp  # A fused activation.
        source, weights, biases = node.inputs
        x, bias, y = context.host(source), context.host(biases), context.host(node.output)
        # Packed once, and shared by every input shape and thread.
        matrix = context.packed_host("columns", lambda w: w.reshape(len(w), -1).T, weights)
        features, channels = matrix.array.shape

        def run() -> None:  # x and y have memory only by now, so look their arrays up here.
            rows = y.array.reshape(-1, channels)
            np.matmul(x.array.reshape(-1, features), matrix.array, out=rows)
            rows += bias.array
            rows.clip(low, high, out=rows)

        return run


@armnn.hookimpl
def armnn_backends() -> list[type[armnn.IDeviceBackend]]:
    return [Tutorial]
