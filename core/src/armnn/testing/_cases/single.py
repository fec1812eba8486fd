"""Cases of one node."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Operator, Quantization, Shape, Tensor
from armnn.testing._draft import Case, Draft


class Given(NamedTuple):
    """An operand that arrives with each run."""

    shape: Shape
    dtype: DTypeLike = np.float32
    quantization: Quantization | None = None
    within: tuple[float, float] | None = None


class Fixed(Given):
    """A constant operand."""


def single(note: str, op: Operator, *operands: Given, to: Quantization | None = None) -> Case:
    """`to` is the output's quantisation."""

    def build(draft: Draft) -> tuple[Tensor, ...]:
        inputs = (
            (draft.fixed if isinstance(each, Fixed) else draft.given)(*each[:3], within=each.within)
            for each in operands
        )
        return draft.apply_many(op, *inputs, quantization=to)

    return Case(f"{op.label}, {note}", build)
