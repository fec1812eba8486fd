"""What a parsed network and a built one have in common."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import armnn
from pyarmnn._tensor_info import TensorInfo


class Port(NamedTuple):
    name: str
    info: TensorInfo


class Model(Protocol):
    """Ports are by binding id."""

    @property
    def network(self) -> armnn.Network: ...

    @property
    def input_shapes(self) -> Mapping[str, tuple[int, ...]]: ...

    @property
    def inputs(self) -> Mapping[int, Port]: ...

    @property
    def outputs(self) -> Mapping[int, Port]: ...
