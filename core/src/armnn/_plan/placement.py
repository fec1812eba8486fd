"""Giving each node to the first backend that accepts it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from armnn import ops
from armnn._plan.backends import Backends, blaming
from armnn.backend import Status
from armnn.errors import BackendError, UnsupportedError
from armnn.graph import Builder, Evaluator, Graph, Node, Tensor
from armnn.graph.operator import as_tensors
from armnn.sizes import Binding, is_known_to_be, open_sizes_in
from armnn.sizes._guards import Guards

_ADD_A_BACKEND = (
    "Add a backend that takes them (CpuRef has every built-in operator) or a plugin that "
    "implements them, or export the model without."
)


class FixedSizesError(Exception):
    """A backend that takes no open sizes would take a node that has some."""


@attrs.frozen
class Placement:
    """Where one node runs. `reason` says why each backend that was preferred did not take it."""

    name: str  # The names of the model's nodes that it stands for, joined by "+".
    op: str
    backend: str
    reason: str
    node: Node = attrs.field(repr=False, eq=False)
    # From `open_placement` only: the shapes of the node's outputs, with a formula for an open size.
    open_shapes: tuple[tuple[int | str, ...], ...] = attrs.field(default=(), repr=False, eq=False)


def unsupported(
    refused: Iterable[tuple[Node, str]], task: str = "run", remedy: str = _ADD_A_BACKEND
) -> UnsupportedError:
    """One error for all the nodes that cannot run."""
    names: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for node, reason in refused:
        names[node.op.label, reason].append(repr(node.name))
    lines = (f"\n  {op} {', '.join(each)}: {reason}" for (op, reason), each in names.items())
    return UnsupportedError(f"these nodes cannot {task}:{''.join(lines)}\n{remedy}")


class Placer:
    def __init__(self, backends: Backends, evaluator: Evaluator, guards: Guards) -> None:
        self.placements: list[Placement] = []
        self.refused: list[tuple[Node, str]] = []
        # The nodes with open sizes that were turned down at their example's sizes, and by whom.
        self.declined: list[tuple[str, Node]] = []
        self._backends, self._evaluator, self._guards = backends, evaluator, guards
        self._example = Binding(guards.symbols, [symbol.example for symbol in guards.symbols])
        self._replacements: dict[Tensor, Tensor] = {}

    def place(self, graph: Graph) -> Graph:
        for node in graph.nodes:
            self._place(node)
        outputs = tuple(self._replacements.get(tensor, tensor) for tensor in graph.outputs)
        return Graph(tuple(each.node for each in self.placements), graph.inputs, outputs)

    def _place(self, node: Node) -> None:
        node = node.substitute(self._replacements)
        reasons: list[str] = []
        # A sequence unrolled is as many nodes as it is long, so that comes last.
        unrolls = _is_long_recurrence(node)
        for name in self._backends.order:
            reason = self._backends.absent.get(name) or self._objection(name, node)
            if not reason:
                self._assign(node, name, "; ".join(reasons))
                return
            if not unrolls and name in self._backends.ready and self._place_in_parts(name, node):
                return
            reasons.append(f"{name}: {reason}")
        if unrolls and any(self._place_in_parts(name, node) for name in self._backends.ready):
            return
        self.refused.append((node, "; ".join(reasons)))

    def _assign(self, node: Node, backend: str, reason: str) -> None:
        name, placed = "+".join(node.sources), attrs.evolve(node, backend=backend)
        self.placements.append(Placement(name, node.op.label, backend, reason, placed))

    def _objection(self, name: str, node: Node) -> str:
        self._guards.cause = node
        must_fix = not self._backends.takes_open_sizes(name) and list(open_sizes_in(node))
        with blaming(name, node):
            shown = self._example.evaluate(node) if must_fix else node
            status = self._backends.ready[name].validate_node(shown)
            objection = objection_in(status)
        if must_fix and not objection:
            raise FixedSizesError(f"{name} runs {node}, and takes no open sizes")
        if must_fix:
            self.declined.append((name, node))
        return objection

    def _place_in_parts(self, name: str, node: Node) -> bool:
        """Break a composite up, if this backend then takes some of it."""
        builder = Builder(evaluator=self._evaluator)
        if (results := node.op.decompose(builder, *node.inputs)) is None:
            return False
        parts: Sequence[Node] = [
            attrs.evolve(part, name=node.name, fused=node.fused) for part in builder.nodes
        ]
        if all(self._objection(name, part) for part in parts):
            return False
        for part in parts:
            self._place(part)
        for old, new in zip(node.outputs, as_tensors(results), strict=True):
            self._replacements[old] = self._replacements.get(new, new)
            self._replacements[old].name = old.name
        return True


def objection_in(status: object) -> str:
    """The reason in what `validate_node` gave, or nothing if the node is accepted."""
    if status:
        return ""
    if not isinstance(status, Status):
        raise BackendError(f'validate_node gave {status!r}; return Status() or Status("why not")')
    return status.reason


def _is_long_recurrence(node: Node) -> bool:
    return isinstance(node.op, ops.Recurrence) and not is_known_to_be(node.inputs[0].shape[0], 1)
