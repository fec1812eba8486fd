"""Everything that is decided about a stretch of a network before it has memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from armnn._plan.assumptions import Assumptions
from armnn._plan.entry import Entry
from armnn._plan.placement import Placement
from armnn._plan.storage import Storage
from armnn.graph import Graph, Node, Tensor
from armnn.sizes import Binding


@attrs.frozen(eq=False)
class Plan:
    """Takes a run from `entry` to the network's end, or to where it needs a value to go on.

    It serves every run that meets its `assumptions`, whatever the open sizes are.
    """

    entry: Entry
    assumptions: Assumptions
    arguments: tuple[Tensor, ...]  # The entry's, with this plan's shapes.
    graph: Graph  # The nodes that run. Inputs and outputs are all distinct, and none is constant.
    homes: Mapping[Tensor, str]  # The memory space of each tensor that is not a constant.
    storage: Storage
    placements: tuple[Placement, ...]
    # The network's tensors that it hands on. Each is an argument, an output, or known beforehand.
    results: tuple[tuple[Tensor, Tensor], ...]  # Each with its copy in this plan.
    control_flow: Node | None  # A branch or a loop that runs after it.
    next: Entry | None
    # If it is from the store: the report of the memory that it had, as its graph is now one node.
    stored_memory: Sequence[Any] | None = None

    @property
    def example(self) -> tuple[int, ...]:
        """What its symbols were in the run that it was made for."""
        return tuple(symbol.example for symbol in self.assumptions.symbols)

    def placements_at(self, sizes: Sequence[int]) -> tuple[Placement, ...]:
        return Binding(self.assumptions.symbols, sizes).evaluate(self.placements)
