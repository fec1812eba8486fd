"""Peephole rewriting of a graph in one linear sweep."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeAlias

from armnn.graph.builder import Builder, Evaluator
from armnn.graph.limits import Limits
from armnn.graph.node import Graph, Node
from armnn.graph.operator import Operator, as_tensors
from armnn.graph.tensor import Tensor

# Returns what stands for the node's outputs, or None, having added nothing, to leave it alone.
Rule: TypeAlias = Callable[[Node, "Rewriter"], Tensor | Sequence[Tensor] | None]

_ALREADY_CHECKED = Limits(tensor_bytes=2**62, nodes=2**62)
_MOST_NAMES = 256  # Or folding a long chain into one node would take quadratic time.


def rewrite(graph: Graph, *rules: Rule, evaluator: Evaluator | None = None) -> Graph:
    """Offer each node, in order, to the rules. The first that returns tensors replaces it."""
    return Rewriter(graph, evaluator).sweep(rules)


class Rewriter(Builder):
    """What a rule sees: the graph rewritten so far, to look back into and to add to.

    A rule never deletes. Whatever its result no longer uses is dropped.
    """

    def __init__(self, graph: Graph, evaluator: Evaluator | None = None) -> None:
        super().__init__(limits=_ALREADY_CHECKED, evaluator=evaluator)
        self._graph = graph
        self._producers: dict[Tensor, Node] = {}
        self._uses = Counter(tensor for node in graph.nodes for tensor in node.inputs)
        self._uses.update(graph.outputs)

    def producer(self, tensor: Tensor, *kinds: type[Operator]) -> Node | None:
        """The node that makes `tensor`, if its operator is of one of these kinds (default: any)."""
        node = self._producers.get(tensor)
        return node if node and isinstance(node.op, kinds or Operator) else None

    def sole_producer(self, tensor: Tensor, *kinds: type[Operator]) -> Node | None:
        """As `producer`, but only if `tensor` has a single use, so that it can be fused away."""
        return self.producer(tensor, *kinds) if self.uses(tensor) == 1 else None

    def uses(self, tensor: Tensor) -> int:
        """How many node inputs and graph outputs are this tensor."""
        return self._uses[tensor]

    def absorb(self, *nodes: Node) -> None:
        """Make what this rule adds from here on carry the names of `nodes` too, theirs first."""
        names = (*(name for node in nodes for name in node.sources), *self._sources)
        *earlier, last = dict.fromkeys(names)
        self._sources = (*earlier[: _MOST_NAMES - 1], last)

    def append(self, node: Node) -> tuple[Tensor, ...]:
        outputs = super().append(node)
        if outputs is node.outputs:
            self._producers.update(dict.fromkeys(outputs, node))
            self._uses.update(node.inputs)
        return outputs

    def sweep(self, rules: Sequence[Rule]) -> Graph:
        replacements: dict[Tensor, Tensor] = {}
        for original in self._graph.nodes:
            node = original.substitute(replacements)
            for old, new in zip(node.outputs, self._replace(node, rules), strict=True):
                if new is not old:
                    replacements[old] = new
                    self._uses[new] += self._uses.pop(old, 0)
                    new.name = new.name or old.name
            self._release(node.inputs)
        outputs = (replacements.get(tensor, tensor) for tensor in self._graph.outputs)
        return Graph.pruned(self.nodes, self._graph.inputs, outputs)

    def _replace(self, node: Node, rules: Sequence[Rule]) -> tuple[Tensor, ...]:
        for rule in rules:
            self._sources = node.sources
            if (results := rule(node, self)) is not None:
                return as_tensors(results)
        return self.append(node)

    def _release(self, tensors: Sequence[Tensor]) -> None:
        """Take back one use of each tensor, and those of any node that this leaves unused."""
        pending = list(tensors)
        while pending:
            tensor = pending.pop()
            self._uses[tensor] -= 1
            node = self._producers.get(tensor)
            if node and not any(self._uses[output] for output in node.outputs):
                pending.extend(node.inputs)
