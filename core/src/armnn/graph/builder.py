"""Adding nodes to a graph: the part that networks, readers and passes share."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn.errors import InvalidArgumentError
from armnn.graph.constant import Constant
from armnn.graph.limits import Limits
from armnn.graph.node import Node
from armnn.graph.operator import Operator, as_tensors
from armnn.graph.quantization import Quantization
from armnn.graph.shapes import Array
from armnn.graph.tensor import Tensor
from armnn.sizes import open_sizes_in

# Gives the function from a node's input arrays to its output arrays, or None if it has none.
Evaluator: TypeAlias = Callable[[Node], Callable[..., Sequence[Array]] | None]


class Builder:
    """Checks each node as it is added. Given an evaluator, it folds nodes over constants."""

    def __init__(self, *, limits: Limits | None = None, evaluator: Evaluator | None = None) -> None:
        self.nodes: list[Node] = []
        self.limits = limits or Limits()
        self.evaluator = evaluator
        self._sources: tuple[str, ...] = ()  # The names that new nodes take.

    def constant(
        self,
        value: ArrayLike | Constant,
        dtype: DTypeLike | None = None,
        *,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> Tensor:
        """A tensor with a copy of `value`."""
        constant = value if isinstance(value, Constant) else Constant.of(np.asarray(value, dtype))
        return Tensor(constant.shape, constant.dtype, quantization, name, constant=constant)

    def apply(
        self,
        op: Operator,
        *inputs: Tensor,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> Tensor:
        """Add a node with one output, whose `quantization` is by default that of its input."""
        (output,) = self.apply_many(op, *inputs, quantization=quantization, name=name)
        return output

    def apply_many(
        self,
        op: Operator,
        *inputs: Tensor,
        quantization: Quantization | None = None,
        name: str = "",
    ) -> tuple[Tensor, ...]:
        """Add a node with any number of outputs. `quantization` is that of the first."""
        sources = (name,) if name else self._sources
        name, *fused = sources or (f"{op.label}_{len(self.nodes)}",)
        try:
            op = op.resolve(*inputs)
            first, *others = as_tensors(op.infer(*inputs))
            if quantization:
                first = attrs.evolve(first, quantization=quantization)
        except (InvalidArgumentError, TypeError) as error:
            given = ", ".join(map(repr, inputs))
            raise InvalidArgumentError(f"{op.label} {name!r} on {given}: {error}") from error
        node = Node(op, inputs, (first, *others), name, tuple(fused))
        for output in node.outputs:
            self.limits.check("tensor_bytes", output.nbytes, f"the output of {node}")
        return self.append(node)

    def append(self, node: Node) -> tuple[Tensor, ...]:
        """Add a node as it stands, and return its outputs or the constants they fold to."""
        if self.evaluator and (folded := _fold(node, self.evaluator)):
            return folded
        self.limits.check("nodes", len(self.nodes) + 1, "the network")
        self.nodes.append(node)
        return node.outputs


def _fold(node: Node, evaluator: Evaluator) -> tuple[Tensor, ...] | None:
    if all(output.is_empty and not output.is_open for output in node.outputs):
        return tuple(
            attrs.evolve(output, constant=Constant.of(np.empty(output.shape, output.dtype)))
            for output in node.outputs
        )
    sources = [tensor.constant for tensor in node.inputs if tensor.constant]
    is_fixed = len(sources) == len(node.inputs) and node.op.deterministic
    if not is_fixed or list(open_sizes_in(node.op)) or (compute := evaluator(node)) is None:
        return None
    recipe = repr((node.op, [tensor.quantization for tensor in (*node.inputs, *node.outputs)]))

    def folded(index: int, output: Tensor) -> Tensor:
        constant = Constant.derived(
            f"{recipe}[{index}]",
            output.shape,
            output.dtype,
            lambda *arrays: compute(*arrays)[index],
            *sources,
        )
        return attrs.evolve(output, constant=constant, origin=node)

    return tuple(folded(index, output) for index, output in enumerate(node.outputs))
