"""What stands in for a branch that cannot take the shapes for which a network was saved."""

from typing import NoReturn

import attrs

from armnn.errors import InvalidArgumentError
from armnn.graph import Node, Tensor
from armnn.network import Macro, Network


@attrs.frozen
class Refusal(Macro):
    reason: str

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
