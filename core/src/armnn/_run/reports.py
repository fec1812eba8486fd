"""What a session tells of its plans and its last run."""

from collections.abc import Callable
from typing import Self, TypeAlias

import attrs

from armnn._plan.plan import Plan
from armnn.graph import Array, Node


@attrs.frozen
class MemoryBlock:
    """An intermediate tensor's place in an arena, from one step to another, both included."""

    name: str
    backend: str
    first_step: int
    last_step: int
    offset: int
    size: int


@attrs.frozen
class MemoryReport:
    """The memory of one run."""

    arena_bytes: int = 0  # Holds the tensors between layers.
    lower_bound_bytes: int = 0  # The most of those that is alive at one step.
    scratch_bytes: int = 0  # All other working memory, with that for inputs and outputs.
    weights_bytes: int = 0
    copied_bytes: int = 0  # Between the caller's arrays and a backend's memory.
    blocks: tuple[MemoryBlock, ...] = attrs.field(default=(), repr=False)


@attrs.frozen
class PlanReport:
    """One plan that a session made."""

    number: int  # Counted from 1.
    reason: str  # Why no earlier plan would do.
    shapes: dict[str, tuple[int | str, ...]]  # What it starts from. An open size is its formula.
    guards: tuple[str, ...] = attrs.field(repr=False)  # What it assumes of the open sizes.
    why_fixed: str = ""  # Why it fixes a size that the model leaves open, if it does.
    is_stored: bool = False  # Whether it was read from the cache, and not made.

    @classmethod
    def of(cls, number: int, reason: str, plan: Plan) -> Self:
        shapes = {
            argument.tensor.name: tuple(n if type(n) is int else repr(n) for n in copy.shape)
            for argument, copy in zip(plan.entry.arguments, plan.arguments, strict=True)
        }
        guards = tuple(f"{guard.size} is {guard}" for guard in plan.assumptions.guards)
        return cls(number, reason, shapes, guards, plan.assumptions.why_fixed, plan.is_stored)


@attrs.frozen(eq=False)
class LayerEvent:
    """One node as its backend ran it, after fusion."""

    name: str  # The names of the model's nodes that it stands for, joined by "+".
    op: str
    backend: str
    seconds: float
    node: Node = attrs.field(repr=False)
    outputs: tuple[Array, ...] = attrs.field(repr=False)  # Copies; `profile` leaves them out.


LayerCallback: TypeAlias = Callable[[LayerEvent], object]
