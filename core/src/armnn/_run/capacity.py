"""How much memory the tensors with open sizes have, and when that changes."""

from collections.abc import Sequence

from armnn.backend import TensorHandle
from armnn.sizes import Binding, Evaluation

# How much is allocated for a need. With room to spare, sizes that creep up seldom repack.
EXACT, TIGHT, ROOMY = 1, 1.125, 1.5


class Capacities:
    def __init__(self, handles: Sequence[TensorHandle], sizes: Binding) -> None:
        self._handles = handles
        self._needs = Evaluation(sizes.symbols, [handle.nbytes for handle in handles])
        self._held = [0] * len(handles)

    def wanted(self, sizes: Binding, growth: float) -> list[int] | None:
        """The capacities for these sizes, or None if the present ones will do.

        Unless memory is `ROOMY`, much too much is given back.
        """
        needs = self._needs(sizes.values)
        grown = (int(growth * need) for need in needs)
        if growth < ROOMY and 2 * sum(needs) < sum(self._held):
            return list(grown)
        if all(map(int.__le__, needs, self._held)):
            return None
        return list(map(max, grown, self._held))

    def set(self, capacities: list[int]) -> None:
        for handle, capacity in zip(self._handles, capacities, strict=True):
            handle.reserve(capacity)
        self._held = capacities
