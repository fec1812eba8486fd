"""Everything that is decided about a stretch of a network before it has memory."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs

from armnn._plan.assumptions import Assumptions
from armnn._plan.entry import Entry
from armnn._plan.precompiled import WeightsReader
from armnn._plan.storage import Storage
from armnn.graph import Graph, Node, Tensor
from armnn.sizes import Binding

if TYPE_CHECKING:
    from armnn._plan.placement import Placement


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
    read_weights: WeightsReader | None = None  # Only a stored plan has this.

    @property
    def is_stored(self) -> bool:
        """If so, its graph has `Precompiled` nodes, and it has no placements."""
        return self.read_weights is not None

    @property
    def example(self) -> tuple[int, ...]:
        """What its symbols were in the run that it was made for."""
        return tuple(symbol.example for symbol in self.assumptions.symbols)

    def values_at(self, sizes: Sequence[int]) -> list[Any]:
        """Stand-ins for the arguments of a run at these sizes, to make another plan from."""
        copies = Binding(self.assumptions.symbols, sizes).evaluate(self.arguments)
        return [
            copy.value if argument.contents else copy.constant or copy
            for argument, copy in zip(self.entry.arguments, copies, strict=True)
        ]

    def placements_at(self, sizes: Sequence[int]) -> tuple[Placement, ...]:
        return Binding(self.assumptions.symbols, sizes).evaluate(self.placements)
