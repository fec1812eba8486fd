"""Where a plan's inputs come from, and where each of its results is found after a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armnn._plan.plan import Plan
from armnn.sizes import Binding


class Routes:
    """`sources` index the sequence (*arguments, *the graph's outputs, *what is known before)."""

    def __init__(self, plan: Plan) -> None:
        arguments, outputs = plan.arguments, plan.graph.outputs
        results = tuple(copy for _, copy in plan.results)
        places = {tensor: index for index, tensor in enumerate((*arguments, *outputs))}
        self._known = [tensor for tensor in dict.fromkeys(results) if tensor not in places]
        places |= {tensor: index for index, tensor in enumerate(self._known, len(places))}
        self._symbols = plan.assumptions.symbols
        self.feeds = [places[tensor] for tensor in plan.graph.inputs]
        self.feeds_all = self.feeds == list(range(len(plan.arguments)))
        self.sources = [places[tensor] for tensor in results]
        self.is_direct = results == outputs

    def results(
        self, values: Sequence[Any], outputs: Sequence[Any], sizes: Sequence[int]
    ) -> list[Any]:
        found = [*values, *outputs]
        for tensor in self._known:
            if tensor.constant:
                found.append(tensor.constant)
            else:
                contents = Binding(self._symbols, sizes).evaluate(tensor.contents)
                found.append(np.array(contents, tensor.dtype).reshape(tensor.shape))
        return [found[source] for source in self.sources]
