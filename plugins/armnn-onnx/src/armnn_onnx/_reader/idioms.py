"""Groups of nodes that only ONNX needs to say one thing, restated as a single node."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import permutations

from onnx import AttributeProto, NodeProto, TensorProto, helper

from armnn_onnx._operators import IDIOM_DOMAIN
from armnn_onnx._reader.schemas import qualified_name


class _Producers(dict[str, NodeProto]):
    def of(self, name: str, op_type: str) -> NodeProto | None:
        node = self.get(name)
        return node if node and node.op_type == op_type else None


def restate_idioms(nodes: Sequence[NodeProto]) -> Iterator[NodeProto]:
    """The nodes, with the last of each group replaced. What that leaves unused is pruned later."""
    producers = _Producers()
    for node in nodes:
        restate = _IDIOMS.get(qualified_name(node.domain, node.op_type))
        restated = restate(node, producers) if restate else None
        yield restated or node
        if not node.domain:
            producers.update(dict.fromkeys(node.output, node))


def _dynamic_product(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """Mul(Cast(MatMulInteger(x, w, x_zero, w_zero)), Mul(x_scale, w_scale))."""
    if node.attribute or len(node.input) != 2:
        return None
    for left, right in permutations(node.input):
        cast, scales = producers.of(left, "Cast"), producers.of(right, "Mul")
        product = cast and _cast_to_float(cast, "MatMulInteger", producers)
        quantize = product and producers.of(product.input[0], "DynamicQuantizeLinear")
        if not (scales and product and quantize):
            continue
        integers, scale, zero_point = quantize.output
        takes_them = product.input[0] == integers and product.input[2:3] == [zero_point]
        if takes_them and scale in scales.input:
            weight_scale = scales.input[1] if scales.input[0] == scale else scales.input[0]
            inputs = [quantize.input[0], product.input[1], weight_scale, *product.input[3:]]
            op_type, domain = "DynamicQuantizeMatMul", "com.microsoft"
            return helper.make_node(op_type, inputs, node.output, product.name, domain=domain)
    return None


def _fused_dynamic_product(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """MatMulIntegerToFloat of a DynamicQuantizeLinear, which stays apart if it is shared."""
    if len(node.input) < 5:
        return None
    x, weights, scale, weight_scale, zero_point, *rest = node.input
    if not (real := _before_quantizing([x, scale, zero_point], producers)):
        return None
    inputs = [real, weights, weight_scale, *rest]
    return helper.make_node(
        "DynamicQuantizeMatMul", inputs, node.output, node.name, domain=node.domain
    )


def _dynamic_attention(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """QAttention of a DynamicQuantizeLinear, as one that is given the floats and no scale."""
    quantized = node.input[:7:3]  # Inputs 0, 3 and 6: the integers, their scale and zero point.
    if not (real := _before_quantizing(quantized, producers)):
        return None
    restated = NodeProto()
    restated.CopyFrom(node)
    restated.input[0], restated.input[3], restated.input[6] = real, "", ""
    return restated


def _before_quantizing(names: list[str], producers: _Producers) -> str:
    """What DynamicQuantizeLinear made these integers, scale and zero point of, if it did."""
    quantize = producers.of(names[0], "DynamicQuantizeLinear") if names else None
    return quantize.input[0] if quantize and quantize.output == names else ""


def _convolution_to_float(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """Cast(ConvInteger(...)), or with a bias added first: its sums need be no more than floats."""
    if biased := _cast_to_float(node, "Add", producers):
        for sums, bias in permutations(biased.input, 2):
            if conv := producers.of(sums, "ConvInteger"):
                inputs = [*conv.input, "", ""][:4]
                return _idiom("ConvIntegerToFloat", [*inputs, bias], node, conv.attribute)
    conv = _cast_to_float(node, "ConvInteger", producers)
    return conv and _idiom("ConvIntegerToFloat", conv.input, node, conv.attribute)


def _item_of_list(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """SequenceAt of a list whose items are known, or of a split, as PyTorch's of an open size."""
    if len(node.input) != 2:
        return None
    if split := producers.of(node.input[0], "SplitToSequence"):
        return _idiom("SplitAt", [node.input[1], *split.input], node, split.attribute)
    items = _items(node.input[0], producers)
    return _idiom("ItemAt", [node.input[1], *items], node, ()) if items else None


def _joined_list(node: NodeProto, producers: _Producers) -> NodeProto | None:
    """ConcatFromSequence of a list whose items are known."""
    items = _items(node.input[0], producers) if len(node.input) == 1 else []
    return _idiom("Join", items, node, node.attribute) if items else None


def _items(name: str, producers: _Producers) -> list[str]:
    """Those of a list that was constructed and then only appended to. For any other, none."""
    appended = []
    while (insert := producers.of(name, "SequenceInsert")) and len(insert.input) == 2:
        name, item = insert.input
        appended.append(item)
    start = producers.of(name, "SequenceConstruct") or producers.of(name, "SequenceEmpty")
    return [*start.input, *reversed(appended)] if start else []


def _cast_to_float(cast: NodeProto, op_type: str, producers: _Producers) -> NodeProto | None:
    """The node of this type whose result `cast` turns into float32."""
    to_float = any(entry.name == "to" and entry.i == TensorProto.FLOAT for entry in cast.attribute)
    return producers.of(cast.input[0], op_type) if to_float and len(cast.input) == 1 else None


def _idiom(
    op_type: str, inputs: Sequence[str], last: NodeProto, attributes: Iterable[AttributeProto]
) -> NodeProto:
    node = helper.make_node(op_type, inputs, last.output, last.name, domain=IDIOM_DOMAIN)
    node.attribute.extend(attributes)
    return node


_IDIOMS = {
    "Mul": _dynamic_product,
    "Cast": _convolution_to_float,
    "SequenceAt": _item_of_list,
    "ConcatFromSequence": _joined_list,
    "com.microsoft::MatMulIntegerToFloat": _fused_dynamic_product,
    "com.microsoft::QAttention": _dynamic_attention,
}
