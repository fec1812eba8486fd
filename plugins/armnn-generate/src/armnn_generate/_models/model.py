"""What the generator needs of any model."""

from collections.abc import Callable, Sequence

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn import Network, ops
from armnn.graph import Array, Node, Tensor, refuse_if
from armnn.network import Macro

LOGITS = "logits"
CACHE_AXIS = 2
TOKENS, CAPACITY = "tokens", "capacity"  # Open sizes. With one name, they are one in a plan.


@attrs.frozen
class LanguageModel:
    """The network's output is the last token's logits, and its variables are all caches.

    `feeds(tokens, start, capacity)` gives its inputs for tokens at the positions from `start`.
    """

    network: Network
    feeds: Callable[[Sequence[int], int, int], dict[str, Array]]


def add_cache(network: Network, name: str, heads: int, depth: int, dtype: DTypeLike) -> Tensor:
    """A variable for `CacheUpdate`. It starts with room for no token."""
    empty = np.zeros((1, heads, 0, depth), dtype)
    return network.variable(empty, name=name, shape=(1, heads, CAPACITY, depth))


def expand(network: Network, macro: Macro, *inputs: Tensor) -> Tensor:
    """Add a node that is built when a plan's sizes are known."""
    output = Tensor((), inputs[0].dtype, has_rank=False)
    return network.append(Node(macro, inputs, (output,), macro.label))[0]


def widened(network: Network, x: Tensor) -> Tensor:
    """Float16 as float32. A backend can still tell that such weights fit in 16 bits."""
    return network.apply(ops.Cast(np.float32), x) if x.dtype == np.float16 else x


def part(network: Network, x: Tensor, axis: int, start: int, stop: int) -> Tensor:
    """A slice. Checking that it fits lets a plan know that its length is `stop - start`."""
    refuse_if(not 0 <= start <= stop <= x.shape[axis], "the tokens do not fit")
    return network.apply(ops.Slice.along(axis, slice(start, stop), x.rank), x)


def last_token(network: Network, x: Tensor) -> Tensor:
    """[..., tokens, features] -> [..., 1, features]."""
    last = Tensor((*x.shape[:-2], 1, *x.shape[-1:]), x.dtype, has_rank=x.has_rank)
    return network.append(Node(_LastToken(), (x,), (last,), "last token"))[0]


@attrs.frozen
class _LastToken(Macro):
    takes_open_sizes = True

    def expand(self, network: Network, *inputs: Tensor) -> Tensor:
        (x,) = inputs
        return part(network, x, x.rank - 2, x.shape[-2] - 1, x.shape[-2])
