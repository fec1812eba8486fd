"""Cases of one node."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Array, Operator, Quantization, Tensor
from armnn.testing._case import Case, CaseNetwork


class Given(NamedTuple):
    """An operand that arrives with each run. A size that is a name may be left open."""

    shape: tuple[Any, ...]
    dtype: DTypeLike = np.float32
    quantization: Quantization | None = None
    within: tuple[float, float] | None = None
    whole: bool = False  # Whether floats are whole numbers too, which brings ties.


class Fixed(Given):
    """A constant operand."""


Operand: TypeAlias = Given | Array


def single(note: str, op: Operator, *operands: Operand, to: Quantization | None = None) -> Case:
    """`to` is the output's quantisation."""
    return Case(f"{op.label}, {note}", lambda network: apply(network, op, operands, to))


def apply(
    network: CaseNetwork, op: Operator, operands: Sequence[Operand], to: Quantization | None
) -> tuple[Tensor, ...]:
    def tensor(operand: Operand) -> Tensor:
        if not isinstance(operand, Given):
            return network.constant(operand)
        make = network.fixed if isinstance(operand, Fixed) else network.given
        return make(*operand[:3], within=operand.within, whole=operand.whole)

    return network.apply_many(op, *map(tensor, operands), quantization=to)
