"""Cases of one node."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Array, Operator, Quantization, Tensor
from armnn.testing._draft import Case, Draft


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
    return Case(f"{op.label}, {note}", lambda draft: apply(draft, op, operands, to))


def apply(
    draft: Draft, op: Operator, operands: Sequence[Operand], to: Quantization | None
) -> tuple[Tensor, ...]:
    def tensor(operand: Operand) -> Tensor:
        if not isinstance(operand, Given):
            return draft.constant(operand)
        make = draft.fixed if isinstance(operand, Fixed) else draft.given
        return make(*operand[:3], within=operand.within, whole=operand.whole)

    return draft.apply_many(op, *map(tensor, operands), quantization=to)
