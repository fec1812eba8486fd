"""How a kernel reports bad data."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from armnn.errors import InvalidArgumentError
from armnn.graph import Array


@attrs.frozen(eq=False)
class Fault:
    """Two words, which a kernel sets to a flag and the value."""

    node: str
    describe: Callable[[int], str]
    words: Array = attrs.field(factory=lambda: np.zeros(2, np.int64))

    def clear(self) -> None:
        self.words[0] = 0

    def check(self) -> None:
        if self.words[0]:
            raise InvalidArgumentError(f"{self.node}: {self.describe(int(self.words[1]))}")
