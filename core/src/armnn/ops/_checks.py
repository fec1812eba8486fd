"""Checks and attribute types that several operators share."""

import math
from enum import StrEnum
from typing import Final, NoReturn, TypeAlias

from armnn.errors import InvalidArgumentError
from armnn.graph import Tensor, refuse_if

# The real values to which an operator limits its result: a fused ReLU is (0, inf).
Bounds: TypeAlias = tuple[float, float]
UNBOUNDED: Final[Bounds] = (-math.inf, math.inf)


class Choice(StrEnum):
    """An attribute with a few named values.

    Kernels compare members by identity, so a field converts the plain string that it may be given.
    """

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise InvalidArgumentError(f"{value!r} is no {cls.__name__}; choose from {', '.join(cls)}")


def require_range(low: float, high: float) -> None:
    """Backends differ in what they make of a bound that is NaN, or of bounds in the wrong order."""
    if not low <= high:
        raise InvalidArgumentError(f"the range [{low}, {high}] is empty")


def require_clips(*clips: float) -> None:
    for clip in clips:
        refuse_if(not clip >= 0, f"a clip must be 0 or more, or infinity for none; got {clip}")


def require_rank(rank: int, **tensors: Tensor) -> None:
    for role, tensor in tensors.items():
        refuse_if(tensor.rank != rank, f"{role} must have {rank} dimensions, not {tensor.rank}")


def require_same_dtype(first: Tensor, *others: Tensor) -> None:
    for other in others:
        refuse_if(other.dtype != first.dtype, f"dtypes {first.dtype} and {other.dtype} differ")


def require_real(x: Tensor) -> None:
    refuse_if(x.dtype.kind != "f" and not x.quantization, "the input must be float or quantised")


def require_indices(indices: Tensor) -> None:
    refuse_if(indices.dtype.kind != "i", f"indices must be signed integers, not {indices.dtype}")


def require_weights(x: Tensor, weights: Tensor, bias: Tensor) -> None:
    """Check the types of a layer whose weights have the output channel first."""
    require_rank(1, bias=bias)
    channels = weights.shape[0]
    refuse_if(bias.shape[0] != channels, f"the bias must have {channels} values, one per channel")
    if x.quantization:
        refuse_if(not weights.quantization, "a quantised input needs quantised weights")
        refuse_if(bias.dtype.kind != "i", "a quantised input needs an integer bias")
    else:
        require_same_dtype(x, bias, *([] if weights.quantization else [weights]))
