"""The node that stands for a whole partition in a stored plan."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from armnn.graph import Operator, Tensor

WeightsReader: TypeAlias = Callable[[str, memoryview], None]  # Fills memory, given a digest.


class Precompiled(Operator):
    """What configuring and linking the partition came to. No backend is shown it.

    A tensor stands for each handle. The node's name is what an error calls the partition.
    """

    def __init__(
        self,
        description: Any,
        tensors: Sequence[Tensor],
        scratch: Sequence[Sequence[Tensor]],
        digests: Mapping[Tensor, str],
    ) -> None:
        self.description, self.tensors = description, tensors  # As in `SavedFunction`.
        self.scratch = scratch  # By node, since nodes take turns with the same memory.
        self.digests = digests  # Of the weights.

    def infer(self, *inputs: Any) -> NoReturn:
        raise TypeError("a precompiled node is given its outputs")
