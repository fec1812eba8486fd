"""Operators that the specification defines by a body of other operators."""

from collections.abc import Callable, Sequence

import attrs

from armnn.graph import Limits, Tensor
from armnn.graph.values import Value
from armnn.network import ControlFlow, Network
from armnn.network.control_flow import Runner


@attrs.frozen(eq=False)
class SchemaFunction(ControlFlow):
    """A call whose body is read only once its inputs' types are known, as it may depend on them."""

    name: str
    body_for: Callable[[Sequence[Tensor | Value]], Network]

    @property
    def label(self) -> str:
        return self.name

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return ()

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        return network.inline(self.body_for(inputs), *inputs)

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        return run(self.body_for(values), values)
