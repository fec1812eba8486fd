"""How a kernel reports bad data."""

from __future__ import annotations

from typing import NamedTuple

from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Shape
from armnn.sizes import Binding


class Fault(NamedTuple):
    """`message` may name the `{value}` that was bad, and the `{sizes}` that it had to fit."""

    node: str
    message: str
    sizes: Shape
    words: Array  # Two, which a kernel sets to a flag and the value.

    def clear(self) -> None:
        self.words[0] = 0

    def check(self, binding: Binding) -> None:
        if self.words[0]:
            sizes = " x ".join(map(str, binding.evaluate(self.sizes)))
            cause = self.message.format(value=self.words[1], sizes=sizes)
            raise InvalidArgumentError(f"{self.node}: {cause}")
