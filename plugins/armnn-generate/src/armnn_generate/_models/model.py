"""What the generator needs of any model."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn import Network
from armnn.graph import Array, Tensor

LOGITS = "logits"
CACHE_AXIS = 2


@attrs.frozen
class Model:
    """The network's output is the last token's logits, and its variables are all caches.

    `feeds(tokens, start, capacity)` gives its inputs for tokens at the positions from `start`.
    """

    network: Network
    feeds: Callable[[Sequence[int], int, int], dict[str, Array]]


def add_cache(network: Network, name: str, heads: int, depth: int, dtype: DTypeLike) -> Tensor:
    """A variable for `CacheUpdate`. It starts with room for no token."""
    empty = np.zeros((1, heads, 0, depth), dtype)
    return network.variable(empty, name=name, shape=(1, heads, None, depth))
