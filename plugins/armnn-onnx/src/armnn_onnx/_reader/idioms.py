"""Groups of nodes that only ONNX needs to say one thing, restated as a single node."""

from collections.abc import Iterator, Sequence
from itertools import permutations

import onnx
from onnx import helper


def restate_idioms(nodes: Sequence[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, with the last of each group replaced. What that leaves unused is pruned later."""
    producers: dict[str, onnx.NodeProto] = {}

    def made_by(name: str, op_type: str) -> onnx.NodeProto | None:
        node = producers.get(name)
        return node if node and node.op_type == op_type else None

    def dynamic_product(node: onnx.NodeProto) -> onnx.NodeProto | None:
        """Mul(Cast(MatMulInteger(x, w, x_zero, w_zero)), Mul(x_scale, w_scale))."""
        if node.op_type != "Mul" or node.domain or node.attribute or len(node.input) != 2:
            return None
        for left, right in permutations(node.input):
            cast, scales = made_by(left, "Cast"), made_by(right, "Mul")
            if not (cast and scales and _casts_to_float(cast)):
                continue
            product = made_by(cast.input[0], "MatMulInteger")
            quantize = product and made_by(product.input[0], "DynamicQuantizeLinear")
            if not (product and quantize):
                continue
            integers, scale, zero_point = quantize.output
            if product.input[:3:2] == [integers, zero_point] and scale in scales.input:
                weight_scale = scales.input[scales.input[0] == scale]
                inputs = [quantize.input[0], product.input[1], weight_scale, *product.input[3:]]
                return helper.make_node(
                    "DynamicQuantizeMatMul",
                    inputs,
                    node.output,
                    product.name,
                    domain="com.microsoft",
                )
        return None

    for node in nodes:
        yield dynamic_product(node) or node
        if not node.domain:
            producers.update(dict.fromkeys(node.output, node))


def _casts_to_float(cast: onnx.NodeProto) -> bool:
    return any(entry.name == "to" and entry.i == onnx.TensorProto.FLOAT for entry in cast.attribute)
