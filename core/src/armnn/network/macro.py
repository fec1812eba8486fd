"""Nodes whose meaning is settled only once their inputs' shapes are."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import attrs

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import Operator, Tensor

if TYPE_CHECKING:
    from armnn.network.network import Network


class Macro(Operator):
    """An operator of a model format, which expands into core operators for each plan.

    A reader adds one with `network.append(Node(macro, inputs, outputs, name))`, where the outputs
    are as the file declares them. Only their dtype and quantisation need be right.
    """

    __slots__ = ()

    def infer(self, *inputs: Tensor) -> Tensor:
        raise InvalidArgumentError("its outputs must be declared: add it with Network.append")

    @abstractmethod
    def expand(self, network: "Network", *inputs: Tensor) -> Tensor | Sequence[Tensor]:
        """Build the outputs in `network`. Every shape is known here, unless it `takes_open_sizes`.

        Reading `tensor.value` is allowed even if the tensor is no constant: the plan then ends
        before this node, and goes on in one made for the value that arrives. So read only what
        decides a shape, and ask `is_constant` first about anything else. `tensor.sizes` does the
        same, with one plan for all values.
        """


class CustomOperator(Protocol):
    """What a plugin supplies for an operator that no reader knows."""

    def __call__(
        self, network: "Network", inputs: Sequence[Tensor], attributes: Mapping[str, Any], /
    ) -> Tensor | Sequence[Tensor]:
        """Build the outputs in `network`, as `Macro.expand` does."""


@attrs.frozen(eq=False)
class Custom(Macro):
    """An operator that the reader does not know, and that a plugin may."""

    name: str
    attributes: Mapping[str, Any] = attrs.field(factory=dict)
    implementation: CustomOperator | None = None
    problem: str = "neither the model's reader nor a plugin implements it"

    @property
    def label(self) -> str:
        return self.name

    def expand(self, network: "Network", *inputs: Tensor) -> Tensor | Sequence[Tensor]:
        if self.implementation is None:
            raise UnsupportedError(self.problem)
        return self.implementation(network, inputs, self.attributes)
