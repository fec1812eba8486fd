"""How much memory the tensors with open sizes have, and when that changes."""

from collections.abc import Sequence

from armnn.backend import TensorHandle
from armnn.sizes import Binding, Evaluation

_GROWTH = 1.5  # Sizes that creep up then repack only now and then.


class Capacities:
    def __init__(self, handles: Sequence[TensorHandle], sizes: Binding) -> None:
        self._handles = handles
        self._needs = Evaluation(sizes.symbols, [handle.nbytes for handle in handles])
        self._held = [0] * len(handles)

    def wanted(self, sizes: Binding, *, is_tight: bool) -> list[int] | None:
        """The capacities for these sizes, or None if the present ones will do.

        When memory `is_tight`, there is no room to spare, and much too much is given back.
        """
        needs = self._needs(sizes.values)
        is_wasteful = is_tight and 2 * sum(needs) < sum(self._held)
        if not is_wasteful and all(map(int.__le__, needs, self._held)):
            return None
        if is_tight:
            return needs
        return [
            max(held, int(_GROWTH * need)) for held, need in zip(self._held, needs, strict=True)
        ]

    def set(self, capacities: list[int]) -> None:
        for handle, capacity in zip(self._handles, capacities, strict=True):
            handle.reserve(capacity)
        self._held = capacities
