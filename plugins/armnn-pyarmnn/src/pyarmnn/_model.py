"""What a parsed network and a built one have in common."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import armnn
from pyarmnn._tensor_info import TensorInfo


def fixed_shapes(network: armnn.Network) -> dict[str, tuple[int, ...]]:
    """For the inputs that have unknown sizes. Arm NN has none, and takes each as 1."""
    return {
        name: tuple(1 if size is None else size for size in tensor.info.shape or ())
        for name, tensor in network.inputs.items()
        if not tensor.is_static
    }


class Port(NamedTuple):
    name: str
    info: TensorInfo


class BoundModel(Protocol):
    """A network, with its inputs and outputs by their binding ids."""

    @property
    def network(self) -> armnn.Network: ...

    @property
    def input_shapes(self) -> Mapping[str, tuple[int, ...]]: ...

    @property
    def inputs(self) -> Mapping[int, Port]: ...

    @property
    def outputs(self) -> Mapping[int, Port]: ...
