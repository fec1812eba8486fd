"""Makes integer products of the layers whose float input is quantised at each run."""

from __future__ import annotations

from armnn import ops
from armnn.graph import Graph, Node, Rewriter, Tensor, rewrite
from armnn_cpuacc.integer.kernels.dynamic import Scheme
from armnn_cpuacc.integer.lowering.dynamic import DynamicProduct, DynamicQuantize, declines_dynamic
from armnn_cpuacc.lowering.convolution import is_depthwise


def use_integers(graph: Graph) -> Graph:
    if not any(isinstance(n.op, ops.DynamicFullyConnected | ops.RoundToBytes) for n in graph.nodes):
        return graph
    rules = _Rules()
    return rewrite(rewrite(graph, rules.onnx_layer, rules.tflite_layer), _round_in_floats)


class _Rules:
    """Layers that share an input quantise it once."""

    def __init__(self) -> None:
        self._quantized: dict[tuple[DynamicQuantize, Tensor], tuple[Tensor, ...]] = {}

    def onnx_layer(self, node: Node, rewriter: Rewriter) -> Tensor | None:
        if not isinstance(node.op, ops.DynamicFullyConnected):
            return None
        x, weights, bias = node.inputs
        stored, scales = self._quantize(rewriter, DynamicQuantize(Scheme.ONNX, 0), x)
        return rewriter.apply(DynamicProduct(ops.FullyConnected()), stored, weights, bias, scales)

    def tflite_layer(self, node: Node, rewriter: Rewriter) -> Tensor | None:
        op = node.op
        if not isinstance(op, ops.Conv2d | ops.FullyConnected):
            return None
        (x, floats, bias), is_image = node.inputs, isinstance(op, ops.Conv2d)
        rounding, weights = rewriter.producer(x), _stored_weights(floats)
        if not rounding or not isinstance(rounding.op, ops.RoundToBytes) or weights is None:
            return None
        first_axis = 1 if is_image else x.rank - 1
        if rounding.op.first_axis != first_axis or declines_dynamic(weights, bias):
            return None
        if is_image and is_depthwise(node):
            return None
        rewriter.absorb(rounding)
        scheme = Scheme.ASYMMETRIC if rounding.op.asymmetric else Scheme.SYMMETRIC
        quantize = DynamicQuantize(scheme, first_axis)
        stored, scales = self._quantize(rewriter, quantize, *rounding.inputs)
        return rewriter.apply(DynamicProduct(op), stored, weights, bias, scales)

    def _quantize(self, rewriter: Rewriter, op: DynamicQuantize, x: Tensor) -> tuple[Tensor, ...]:
        if (op, x) not in self._quantized:
            self._quantized[op, x] = rewriter.apply_many(op, x)
        return self._quantized[op, x]


def _stored_weights(floats: Tensor) -> Tensor | None:
    """Return the integers that constant weights were dequantised from, scaled by output."""
    origin = floats.origin
    if not origin or not isinstance(origin.op, ops.Dequantize):
        return None
    (stored,), scales = origin.inputs, origin.op.quantization
    return stored if scales and scales == stored.quantization and scales.axis in (None, 0) else None


def _round_in_floats(node: Node, rewriter: Rewriter) -> Tensor | None:
    op = node.op
    return op.decompose(rewriter, *node.inputs) if isinstance(op, ops.RoundToBytes) else None
