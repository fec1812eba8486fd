"""A model as it was read or built, before any shape or backend is fixed."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn.errors import InvalidArgumentError
from armnn.graph import Constant, Evaluator, Limits, Node, Quantization, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.network.layers import Layers
from armnn.network.macro import Macro


@attrs.define
class Variable:
    """State kept between runs: `tensor` holds `initial` at first, then the last run's `update`."""

    tensor: Tensor
    initial: Constant
    update: Tensor


class Network(Layers):
    """A graph under construction.

    >>> network = Network()
    >>> x = network.input("x", (None, 4))
    >>> network.output("y", network.relu(network.fully_connected(x, np.ones((2, 4)))))
    """

    def __init__(self, *, limits: Limits | None = None, evaluator: Evaluator | None = None) -> None:
        super().__init__(limits=limits, evaluator=evaluator)
        self.inputs: dict[str, Tensor] = {}
        self.outputs: dict[str, Tensor] = {}
        self.variables: list[Variable] = []
        # Inputs with defaults: nodes make these tensors, unless a run brings its own.
        self.optional_inputs: dict[str, Tensor] = {}
        self.metadata: dict[str, str | bytes] = {}  # What the model's author attached to it.
        self.header: dict[str, Any] = {}  # What else the file tells, in its format's own terms.
        self.source = ""  # The file that it was read from, which is blamed for its faults.

    def input(
        self,
        name: str,
        shape: Sequence[int | str | None] | None,
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
    ) -> Tensor:
        """Declare an input. A size of `None`, or a name, may differ from run to run."""
        refuse_if(name in self.inputs, f"there is already an input named {name!r}")
        tensor = Tensor.declared(shape, dtype, quantization, name)
        self.inputs[name] = tensor
        return tensor

    def output(self, name: str, tensor: Tensor) -> None:
        """Make `tensor` an output."""
        refuse_if(name in self.outputs, f"there is already an output named {name!r}")
        refuse_if(not isinstance(tensor, Tensor), f"output {name!r} must be a tensor of a network")
        self.outputs[name] = tensor

    def variable(
        self,
        initial: ArrayLike,
        quantization: Quantization | None = None,
        *,
        name: str = "",
        shape: Sequence[int | str | None] | None = None,
    ) -> Tensor:
        """Declare state that outlives a run. It changes only through `assign`.

        Its shape is that of `initial`, unless `shape` leaves a size open as `input` does.
        """
        constant = Constant.of(initial)
        tensor = Tensor.declared(shape or constant.shape, constant.dtype, quantization, name)
        refuse_if(differ(constant.shape, tensor.shape), f"{tensor} cannot hold its initial value")
        self.variables.append(Variable(tensor, constant, tensor))
        return tensor

    def assign(self, variable: Tensor, value: Tensor) -> None:
        """Make `value` what `variable` holds in the next run."""
        has_other_shape = value.has_rank and differ(value.shape, variable.shape)
        if has_other_shape or value.dtype != variable.dtype:
            raise InvalidArgumentError(f"cannot assign {value} to the variable {variable}")
        for candidate in self.variables:
            if candidate.tensor is variable:
                candidate.update = value
                return
        raise InvalidArgumentError(f"{variable} is not a variable of this network")

    @property
    def arguments(self) -> tuple[Tensor, ...]:
        """What a run starts from: the inputs, then the variables."""
        return (*self.inputs.values(), *(variable.tensor for variable in self.variables))

    @property
    def results(self) -> tuple[Tensor, ...]:
        """What a run ends with: the outputs, then the variables' updates."""
        return (*self.outputs.values(), *(variable.update for variable in self.variables))

    def snapshot(self) -> "Network":
        """A copy that later changes to this network do not reach. Tensors are shared."""
        other = copy.copy(self)
        other.nodes, other.variables = list(self.nodes), list(map(attrs.evolve, self.variables))
        other.inputs, other.outputs = dict(self.inputs), dict(self.outputs)
        other.optional_inputs, other.metadata = dict(self.optional_inputs), dict(self.metadata)
        return other

    def requiring(self, names: Iterable[str]) -> "Network":
        """A copy in which these optional inputs are ordinary ones, with no defaults."""
        other = self.snapshot()
        other.inputs |= {name: other.optional_inputs.pop(name) for name in names}
        fed = set(other.inputs.values())
        other.nodes = [node for node in self.nodes if fed.isdisjoint(node.outputs)]
        return other

    def inline(self, other: "Network", *inputs: Tensor) -> tuple[Tensor, ...]:
        """Add all of `other`'s nodes, fed by `inputs`, and return its outputs."""
        expected = len(other.arguments)
        refuse_if(len(inputs) != expected, f"a subgraph takes {expected} inputs, not {len(inputs)}")
        copies = dict(zip(other.arguments, inputs, strict=True))
        for node in other.nodes:
            copies.update(zip(node.outputs, self._copy(node.substitute(copies)), strict=True))
        return tuple(copies.get(tensor, tensor) for tensor in other.results)

    def _copy(self, node: Node) -> tuple[Tensor, ...]:
        """Add a node of another network, whose inputs have been replaced by this one's."""
        if isinstance(node.op, Macro):
            outputs = tuple(attrs.evolve(output) for output in node.outputs)
            return self.append(attrs.evolve(node, outputs=outputs))
        quantization = node.outputs[0].quantization
        return self.apply_many(node.op, *node.inputs, quantization=quantization, name=node.name)
