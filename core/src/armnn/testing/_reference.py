"""The results that a backend is held to, and how closely."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from armnn.graph import Array, Builder, Evaluator, Node, Tensor
from armnn.graph.operator import as_tensors
from armnn.testing._case import Arrays, CaseNetwork
from armnn.testing._neighbour import Neighbour, relay
from armnn.testing._outcome import FaultError, require


class Reference:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def kernel_for(self, node: Node) -> Callable[..., Sequence[Array]] | None:
        """The reference's kernel. For a composite that has none, those of its parts."""
        if node.name == Neighbour.name:
            return partial(relay, node)
        if compute := self._evaluator(node):
            return compute
        parts = Builder()
        results = node.op.decompose(parts, *node.inputs)
        if results is None or not all(map(self.kernel_for, parts.nodes)):
            return None

        def in_parts(*arrays: Array) -> list[Array]:
            values = self._evaluate(parts.nodes, dict(zip(node.inputs, arrays, strict=True)))
            return [values[tensor] for tensor in as_tensors(results)]

        return in_parts

    def expected(self, network: CaseNetwork, feeds: Arrays) -> dict[str, Array]:
        """The reference's kernels, node by node, with no optimiser in between."""
        values = {network.inputs[name]: array for name, array in feeds.items()}
        values = self._evaluate(network.nodes, values)
        return {name: values[tensor] for name, tensor in network.outputs.items()}

    def _evaluate(self, nodes: Sequence[Node], values: dict[Tensor, Array]) -> dict[Tensor, Array]:
        for node in nodes:
            compute = self.kernel_for(node)
            assert compute, f"the reference has no kernel for {node}"
            inputs = (each.value if each.constant else values[each] for each in node.inputs)
            values.update(zip(node.outputs, compute(*inputs), strict=True))
        return values


def require_same(name: str, got: Array, expected: Array) -> None:
    """Integers exactly, and floats within 1e-4 of the largest (half floats: 4e-3)."""
    given, wanted = (f"{each.dtype}{list(each.shape)}" for each in (got, expected))
    require(given == wanted, f"{name} is {given}, not {wanted}")
    right = got == expected
    if expected.dtype.kind == "f":
        share = 4e-3 if expected.dtype == np.float16 else 1e-4
        largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
        right = np.isclose(got, expected, 0, share * largest + 1e-6, equal_nan=True)
    if not right.all():
        first = tuple(np.argwhere(~right)[0].tolist())
        raise FaultError(
            f"{np.count_nonzero(~right)} of {right.size} values of {name} are wrong; "
            f"at {list(first)} it has {got[first]}, not {expected[first]}",
        )
