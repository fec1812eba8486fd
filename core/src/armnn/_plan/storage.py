"""Where the tensors of a plan lie, and for how long."""

from collections.abc import Mapping
from typing import NamedTuple

from armnn.backend import View
from armnn.graph import Shape, Tensor


class Alias(NamedTuple):
    """A tensor is the box of `parent` at `coords` or, with no coords, all of it."""

    parent: Tensor
    coords: Shape | None
    root: Tensor
    view: View


class Storage(NamedTuple):
    aliases: Mapping[Tensor, Alias]  # Each parent comes before its parts.
    # The first and last step of each intermediate tensor that is not an alias.
    lifetimes: Mapping[Tensor, tuple[int, int]]
    # The inputs that are updated in place, each with the output that it becomes.
    residents: Mapping[Tensor, Tensor]
    step_count: int
