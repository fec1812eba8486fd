"""The nodes that only a saved network has."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Self

import attrs
import numpy as np

from armnn import ops
from armnn._saved.formulas import Formulas
from armnn._saved.values import decode, item_at, require_known, with_sizes
from armnn.errors import InvalidArgumentError
from armnn.graph import UNKNOWN, Limits, Node, Operator, Quantization, Shape, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.graph.values import Value
from armnn.network import ControlFlow, Macro, Network
from armnn.network.control_flow import Runner
from armnn.sizes._guards import RELATIONS


@attrs.frozen
class Refusal(Macro):
    """Stands in for a branch that cannot take the shapes for which a network was saved."""

    reason: str
    takes_open_sizes = True

    def expand(self, network: Network, *inputs: Tensor) -> NoReturn:
        raise InvalidArgumentError(self.reason)

    def branch(self, like: Network) -> Network:
        """A network of this node alone, with the ports of the other branch."""
        network = Network()
        network.inputs, network.outputs = (
            {name: attrs.evolve(tensor, constant=None) for name, tensor in ports.items()}
            for ports in (like.inputs, like.outputs)
        )
        network.append(Node(self, (), network.results, "branch"))
        return network


@attrs.frozen(eq=False)
class SizedOperator(Macro):
    """*inputs, symbols -> the outputs of a core operator whose attributes hold open sizes."""

    kind: type[Operator]
    attributes: Mapping[str, Any]  # As the file has them.
    formulas: Formulas
    quantization: Quantization | None
    takes_open_sizes = True

    @property
    def label(self) -> str:
        return self.kind.__name__

    def expand(self, network: Network, *inputs: Tensor) -> Tensor | Sequence[Tensor]:
        *operands, symbols = inputs
        op = decode(with_sizes(self.attributes, self.formulas.evaluate(symbols.sizes)), self.kind)
        if isinstance(op, ops.Sizes):
            return ops.Sizes.tensor(network, op.values, op.shape, op.dtype)
        return network.apply_many(op, *operands, quantization=self.quantization)


class SavedGuards(NamedTuple):
    """What the sizes must be for a graph to be right."""

    formulas: Formulas
    conditions: Sequence[tuple[int, str, int]]  # A value's number, a relation and a bound.

    @classmethod
    def of(cls, data: Mapping[str, Any], symbol_count: int) -> Self:
        conditions = decode(data["guards"], tuple[tuple[int, str, int], ...])
        formulas = Formulas.checked(data["formulas"], symbol_count)
        for number, relation, _ in conditions:
            item_at(range(symbol_count + len(formulas.entries)), number)
            require_known(relation, RELATIONS, "guard")
        return cls(formulas, conditions)

    def hold(self, symbols: Sequence[int]) -> bool:
        values = self.formulas.evaluate(symbols)
        return all(RELATIONS[kind](values[n], bound) for n, kind, bound in self.conditions)


@attrs.frozen(eq=False)
class SizeSwitch(ControlFlow):
    """*arguments -> the results of the first graph whose guards their sizes meet.

    The sizes that `shapes` leaves unknown are the symbols. Each graph takes them as a last input.
    """

    shapes: Sequence[Shape]
    cases: Sequence[tuple[SavedGuards, Network]]

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return tuple(graph for _, graph in self.cases)

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        graph, symbols = self._choose([tensor.shape for tensor in inputs])
        return network.inline(graph, *inputs, ops.Sizes.tensor(network, symbols))

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        graph, symbols = self._choose([value.shape for value in values])
        return run(graph, [*values, np.array(symbols, np.int64)])

    def _choose(self, shapes: Sequence[Shape]) -> tuple[Network, list[int]]:
        symbols = []
        for declared, shape in zip(self.shapes, shapes, strict=True):
            refuse_if(differ(declared, shape), f"it was saved for {declared}, not for {shape}")
            symbols += [size for size, old in zip(shape, declared, strict=True) if old is UNKNOWN]
        for guards, graph in self.cases:
            if guards.hold(symbols):
                return graph, symbols
        raise InvalidArgumentError(
            "none is for these sizes; if the model takes them, save it again with them "
            "as input_shapes, or load the model's own file"
        )
