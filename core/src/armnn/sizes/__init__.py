"""Open sizes: sizes that differ from run to run of one plan, as expressions with guards."""

from armnn.sizes._binding import Binding, open_sizes_in, pinned, structure
from armnn.sizes._evaluation import Evaluation, Step, StepKind
from armnn.sizes._functions import (
    at_least,
    ceil_div,
    estimate,
    is_known_shape,
    is_known_to_be,
    is_open,
    loop_index,
    maximum,
    minimum,
    round_up,
)
from armnn.sizes._size import OpenSize

__all__ = [
    "Binding",
    "Evaluation",
    "OpenSize",
    "Step",
    "StepKind",
    "at_least",
    "ceil_div",
    "estimate",
    "is_known_shape",
    "is_known_to_be",
    "is_open",
    "loop_index",
    "maximum",
    "minimum",
    "open_sizes_in",
    "pinned",
    "round_up",
    "structure",
]
