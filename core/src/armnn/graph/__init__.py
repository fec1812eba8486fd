"""Tensors, nodes and graphs. Nothing here knows a file format, a backend or a specific operator."""

from armnn.graph.builder import Builder, Evaluator
from armnn.graph.constant import Constant
from armnn.graph.limits import Limits
from armnn.graph.node import Graph, Node
from armnn.graph.operator import Operator, refuse_if
from armnn.graph.quantization import Quantization
from armnn.graph.rewriter import Rewriter, Rule, rewrite
from armnn.graph.shapes import UNKNOWN, Array, Shape, broadcast, dense_strides, positive_axis
from armnn.graph.tensor import Tensor, TensorInfo

__all__ = [
    "UNKNOWN",
    "Array",
    "Builder",
    "Constant",
    "Evaluator",
    "Graph",
    "Limits",
    "Node",
    "Operator",
    "Quantization",
    "Rewriter",
    "Rule",
    "Shape",
    "Tensor",
    "TensorInfo",
    "broadcast",
    "dense_strides",
    "positive_axis",
    "refuse_if",
    "rewrite",
]
