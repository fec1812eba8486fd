"""A float product as one step of another kernel's work."""

from armnn.graph import Node
from armnn_gpuacc import products
from armnn_gpuacc.kernels.registry import DeclinedError
from armnn_gpuacc.launch import Launch, Target


def float_product(node: Node, target: Target) -> tuple[Launch, ...]:
    if reason := products.declines(node, target):
        raise DeclinedError(reason)
    likeliest, *_ = products.variants(node, target).ways.values()
    return likeliest()
