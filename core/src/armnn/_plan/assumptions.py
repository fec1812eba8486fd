"""Which runs a plan serves."""

from collections.abc import Hashable, Sequence
from typing import Any

import attrs

from armnn._plan.backends import Backends, blaming
from armnn._plan.entry import Entry
from armnn.graph import Constant, Node, Tensor
from armnn.sizes import Binding, Evaluation, is_open
from armnn.sizes._guards import Guard, Guards
from armnn.sizes._size import as_size, expression_of


@attrs.frozen
class Mismatch:
    reason: str


class Assumptions:
    """The kinds and sizes of a plan's arguments, and the guards on its open sizes.

    `declined` has the nodes with open sizes that a backend which takes none turned down. It is
    asked again at each new size, since it may take them at another.
    """

    def __init__(
        self,
        entry: Entry,
        values: Sequence[Any],
        arguments: Sequence[Tensor],
        guards: Guards,
        backends: Backends,
        declined: Sequence[tuple[str, Node]],
        why_fixed: str,
    ) -> None:
        self.guards, self.symbols, self.why_fixed = guards, tuple(guards.symbols), why_fixed
        self._entry, self._backends, self.declined = entry, backends, declined
        self._kinds: list[Hashable] = entry.kinds(values)
        self._sizes = list(entry.sizes(arguments))
        atoms = [expression_of(size).atom for size in self._sizes]
        # For each symbol, which of the entry's `sizes` gives its value.
        self.sources = [atoms.index(symbol) for symbol in self.symbols]
        self._check: tuple[int, list[Guard], Evaluation] | None = None

    @property
    def fixed_sizes(self) -> list[int | None]:
        """The entry's `sizes`, with None for each that is open."""
        return [None if is_open(size) else size for size in self._sizes]

    def serves(self, values: Sequence[Any]) -> bool:
        return not isinstance(self.bind(values), Mismatch)

    def bind(self, values: Sequence[Any]) -> tuple[int, ...] | Mismatch:
        """What each symbol is in a run on these values, or why the plan does not serve it."""
        if (kinds := self._entry.kinds(values)) != self._kinds:
            return Mismatch(self._new_kind(values, kinds))
        given = list(self._entry.sizes(values))
        symbols = tuple(given[source] for source in self.sources)
        guards, evaluation = self._evaluation()
        results = evaluation(symbols)
        for index, actual in enumerate(given):
            if actual != results[index]:
                name, size = self._entry.name_of_size(values, index), self._sizes[index]
                why = f": {self.why_fixed}" if self.why_fixed else ""
                return Mismatch(f"{name} is {actual}, where the last plan has {size}{why}")
        for guard, value in zip(guards, results[len(given) :], strict=True):
            if not guard.holds(value):
                return Mismatch(f"{guard.size} is {value}, where the last plan assumes {guard}")
        binding = Binding(self.symbols, symbols)
        for name, node in self.declined:
            with blaming(name, node):
                if self._backends.ready[name].validate_node(binding.evaluate(node)):
                    return Mismatch(f"{name} takes {node} at this size")
        return symbols

    def _new_kind(self, values: Sequence[Any], kinds: Sequence[Hashable]) -> str:
        index = next(index for index, kind in enumerate(kinds) if kind != self._kinds[index])
        name = self._entry.arguments[index].tensor.name
        if type(values[index]) is Constant:
            return f"{name!r} has a new value, which decides a shape or a branch"
        return f"{name!r} has a new rank or type"

    def _evaluation(self) -> tuple[list[Guard], Evaluation]:
        """Configuring a plan adds guards, so this is made anew whenever there are more."""
        if self._check is None or self._check[0] != self.guards.version:
            version, guards = self.guards.version, list(self.guards)
            guarded = [as_size(guard.size, self.guards) for guard in guards]
            self._check = version, guards, Evaluation(self.symbols, [*self._sizes, *guarded])
        return self._check[1:]
