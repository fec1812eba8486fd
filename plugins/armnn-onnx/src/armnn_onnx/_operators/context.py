"""What a translator works with."""

from collections.abc import Mapping
from typing import TypeVar

from armnn.errors import UnsupportedError
from armnn.network import Expansion, Network

_T = TypeVar("_T")


def choose(attribute: str, value: str, choices: Mapping[str, _T]) -> _T:
    if value not in choices:
        raise UnsupportedError(f"{attribute} {value!r} is not one of {', '.join(choices)}")
    return choices[value]


def require_choice(attribute: str, value: str, *choices: str) -> None:
    choose(attribute, value, dict.fromkeys(choices))


class Context(Expansion):
    """Adds core operators to `network` for one node, of this opset and with this many outputs."""

    def __init__(self, network: Network, opset: int, outputs: int) -> None:
        super().__init__(network)
        self.opset, self.outputs = opset, outputs
