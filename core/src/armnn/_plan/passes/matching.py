"""Questions that rules ask about the nodes behind a tensor.

A rule that compared open sizes would tie the plan to the answer. So rules ask only what is known:
`is_known_shape`, `is_unstretched` and `is_known_to_be`.
"""

import math
from collections.abc import Iterator

from armnn import ops
from armnn.graph import Node, Operator, Rewriter, Shape, Tensor
from armnn.ops import BinaryKind
from armnn.sizes import is_known_to_be, is_open

ADD, SUB = ops.Binary(BinaryKind.ADD), ops.Binary(BinaryKind.SUB)
MUL, DIV = ops.Binary(BinaryKind.MUL), ops.Binary(BinaryKind.DIV)

ELEMENTWISE = (
    ops.Unary,
    ops.Binary,
    ops.Compare,
    ops.Clamp,
    ops.Select,
    ops.Cast,
    ops.Quantize,
    ops.Dequantize,
    ops.Lookup,
)


def is_standard(node: Node) -> bool:
    """Whether the operator is one of ours. Nothing is assumed of a plugin's."""
    return type(node.op) is getattr(ops, type(node.op).__name__, None)


def is_float(node: Node) -> bool:
    return node.outputs[0].dtype.kind == "f"


def is_elementwise(node: Node) -> bool:
    """Whether the node would compute the same on its elements in any arrangement."""
    scales = [tensor.quantization for tensor in (*node.inputs, *node.outputs)]
    if isinstance(node.op, ops.Dequantize):
        scales.append(node.op.quantization)
    return isinstance(node.op, ELEMENTWISE) and not any(s and s.per_channel for s in scales)


def is_unstretched(operand: Shape, result: Shape) -> bool:
    """Whether broadcasting leaves this operand as it is.

    `==` on an open size adds no guard here, since broadcasting has asked the same already.
    """
    pairs = zip(operand, result, strict=True)
    return len(operand) == len(result) and all(
        a == b if is_open(a) else is_known_to_be(a, b) for a, b in pairs
    )


def scalar(x: Tensor) -> float | None:
    """The value of a float constant that has one element."""
    return float(x.value.item()) if x.is_constant and x.size == 1 and x.dtype.kind == "f" else None


def is_close(a: float, b: float) -> bool:
    """Equal, but for the few digits to which exporters write their constants."""
    return math.isclose(a, b, rel_tol=2e-5)


def inputs_of(rewriter: Rewriter, x: Tensor, op: Operator) -> tuple[Tensor, ...]:
    """The inputs from which exactly this operator makes `x`, or nothing."""
    node = rewriter.producer(x)
    return node.inputs if node and node.op == op else ()


def either_way(operands: tuple[Tensor, ...]) -> Iterator[tuple[Tensor, Tensor]]:
    """A commutative operator's inputs, in both orders."""
    if operands:
        yield operands[0], operands[1]
        yield operands[1], operands[0]


def scaling(node: Node | None) -> tuple[Tensor, float] | None:
    """(x, c) if the node computes `x * c` for a single finite number."""
    if node is None or node.op not in (MUL, DIV):
        return None
    for x, other in either_way(node.inputs):
        factor = scalar(other)
        if factor and math.isfinite(factor) and is_unstretched(x.shape, node.output.shape):
            if node.op == MUL:
                return x, factor
            return (x, 1 / factor) if x is node.inputs[0] else None
    return None


def shifting(node: Node | None) -> tuple[Tensor, float] | None:
    """(x, c) if the node computes `x + c` for a single number."""
    if node is None or node.op != ADD:
        return None
    for x, other in either_way(node.inputs):
        term = scalar(other)
        if term is not None and is_unstretched(x.shape, node.output.shape):
            return x, term
    return None


def move_behind(rewriter: Rewriter, x: Tensor, kind: type[Operator]) -> Node | None:
    """The node of this kind, computed or folded, that makes `x` and leaves its one scale alone."""
    node = x.origin or rewriter.producer(x)
    if node is None or not isinstance(node.op, kind):
        return None
    scale = x.quantization
    if node.inputs[0].quantization != scale or (scale and scale.per_channel):
        return None
    return node


def reapply(rewriter: Rewriter, node: Node, *inputs: Tensor, op: Operator | None = None) -> Tensor:
    """Add the node again, on other inputs or with another operator, keeping its output's scale."""
    return rewriter.apply(op or node.op, *inputs, quantization=node.output.quantization)


def absorb_between(rewriter: Rewriter, node: Node, *sources: Tensor) -> None:
    """Take the names of all the nodes that lead from `sources` to `node`."""
    found: dict[Node, None] = {}
    pending = list(node.inputs)
    while pending:
        tensor = pending.pop()
        if tensor not in sources and (inner := rewriter.producer(tensor)) and inner not in found:
            found[inner] = None
            pending.extend(inner.inputs)
    rewriter.absorb(*reversed(found))
