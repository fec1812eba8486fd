"""Operators that only a plan with open sizes has. In any other, they are constants."""

from collections.abc import Callable, Iterator
from functools import partial

import attrs
import numpy as np

from armnn import ops
from armnn.graph import UNKNOWN, Node, Operator, Tensor
from armnn.graph.operator import as_tensors
from armnn.network import Macro, Network
from armnn.testing._case import Case, CaseNetwork


def cases() -> Iterator[Case]:
    yield Case("Arange", partial(_of_length, ops.Arange))
    yield Case("Sizes", _sizes_in_a_sum)


def _sizes_in_a_sum(network: CaseNetwork) -> Tensor:
    """Sizes that are only an output never reach a backend."""
    return network.add(_of_length(_some_sizes, network), network.given((2, 2), np.int32))


def _some_sizes(length: int) -> Operator:
    return ops.Sizes((length, 7, 2 * length + 1, length // 2), (2, 2), np.int32)


@attrs.frozen
class _OfLength(Macro):
    make: Callable[[int], Operator]
    takes_open_sizes = True

    def expand(self, network: Network, *inputs: Tensor) -> Tensor:
        return network.apply(self.make(inputs[0].shape[0]))


def _of_length(make: Callable[[int], Operator], network: CaseNetwork) -> Tensor:
    x = network.given(("length",))
    if x.is_static:
        return network.apply(make(x.shape[0]))
    (sample,) = as_tensors(make(1).infer())
    result = sample.like((UNKNOWN,) * sample.rank)
    return network.append(Node(_OfLength(make), (x,), (result,), "sizes"))[0]
