"""Which function describes the launches of which node."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from armnn.graph import Node, Operator
from armnn_gpuacc.launch import Launch, Target, Variants

# Takes the node's operator, the node and the target. Raises `DeclinedError` for what it cannot do.
Lowering: TypeAlias = Callable[[Any, Node, Target], Iterable[Launch] | Variants]
_L = TypeVar("_L", bound=Lowering)

MOST_ELEMENTS = 2**30  # Kernels index with ints, and tiles reach a little past a tensor's end.
_PLAIN: dict[type[Operator], Lowering] = {}
_QUANTIZED: dict[type[Operator], Lowering] = {}


class DeclinedError(Exception):
    """Says why no kernel runs a node."""


def decline_if(wrong: object, reason: str) -> None:
    if wrong:
        raise DeclinedError(reason)


def lowers(
    *operators: type[Operator], plain: bool = True, quantized: bool = False
) -> Callable[[_L], _L]:
    """Register a lowering for nodes with no quantised tensor, for those with one, or for both."""

    def register(lowering: _L) -> _L:
        for table, wanted in ((_PLAIN, plain), (_QUANTIZED, quantized)):
            if wanted:
                table.update(dict.fromkeys(operators, lowering))
        return lowering

    return register


def variants(node: Node, target: Target) -> Variants:
    """The ways to run a node. Raises `DeclinedError` if there is none."""
    tensors = (*node.inputs, *node.outputs)
    is_quantized = any(tensor.quantization for tensor in tensors)
    lowering = (_QUANTIZED if is_quantized else _PLAIN).get(type(node.op))
    if lowering is None:
        kind = (
            f"{'quantised ' if is_quantized else ''}{node.inputs[0].dtype if node.inputs else ''}"
        )
        raise DeclinedError(f"it has no kernel for {node.op.label} on {kind}")
    too_large = max(tensor.size for tensor in tensors) > MOST_ELEMENTS
    decline_if(too_large, f"a tensor has more than {MOST_ELEMENTS:,} elements")
    decline_if(min(tensor.size for tensor in node.outputs) == 0, "an output is empty")
    ways = lowering(node.op, node, target)
    return ways if isinstance(ways, Variants) else Variants.only(*ways)


def likeliest(node: Node, target: Target) -> tuple[Launch, ...]:
    """The launches of a node that is one step of another's work."""
    first, *_ = variants(node, target).ways.values()
    return first()
