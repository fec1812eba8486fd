"""Which function describes the launches of which node."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias, TypeVar

from armnn import ops
from armnn.graph import Node, Operator
from armnn_gpuacc.launch import Launch, Target, Variants
from armnn_gpuacc.operators import unsliced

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


def check(node: Node, target: Target) -> None:
    """Raise `DeclinedError` unless there is a way to run a model's node."""
    _lowering_of(node)
    for tensor in (*node.inputs, *node.outputs):
        size, most = tensor.size, target.largest_buffer
        decline_if(size > MOST_ELEMENTS, f"a tensor has more than {MOST_ELEMENTS:,} elements")
        decline_if(
            tensor.nbytes > most, f"a tensor is past the device's largest buffer, {most:,} bytes"
        )
        may_be_empty = tensor in node.inputs and isinstance(node.op, ops.Concat | ops.Pad)
        decline_if(not may_be_empty and size == 0, "a tensor is empty")
    variants(node, target)


def variants(node: Node, target: Target) -> Variants:
    """The ways to run a node that `check` accepts, or that fusion has made of such nodes."""
    ways = _lowering_of(node)(unsliced(node.op), node, target)
    return ways if isinstance(ways, Variants) else Variants.only(*ways)


def _lowering_of(node: Node) -> Lowering:
    is_quantized = any(tensor.quantization for tensor in (*node.inputs, *node.outputs))
    if lowering := (_QUANTIZED if is_quantized else _PLAIN).get(type(unsliced(node.op))):
        return lowering
    dtype = (*node.inputs, *node.outputs)[0].dtype
    kind = f"quantised {dtype}" if is_quantized else dtype
    raise DeclinedError(f"it has no kernel for {node.op.label} on {kind}")


def likeliest(node: Node, target: Target) -> tuple[Launch, ...]:
    """The launches of a node that is one step of another's work."""
    first, *_ = variants(node, target).ways.values()
    return first()
