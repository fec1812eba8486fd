"""Spelling a whole network out in core operators, subgraphs included."""

from collections.abc import Sequence
from typing import Any

import attrs

from armnn._plan.networks import graph_of
from armnn._plan.tracer import Tracer
from armnn._saved.macros import Refusal
from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import UNKNOWN, Evaluator, Graph, Limits, Node, Operator, Tensor
from armnn.graph.tensor import ValueNeededError
from armnn.network import Call, ControlFlow, If, Loop, Macro, Network, While
from armnn.network.control_flow import NotInlinableError
from armnn.sizes._guards import Guards


class ShapeNeededError(UnsupportedError):
    """A reader's operator has met a size that is not known."""


def lower(
    network: Network,
    arguments: Sequence[Tensor],
    limits: Limits,
    evaluator: Evaluator,
    guards: Guards | None = None,
) -> Network:
    """The network for these arguments. Its variables become further inputs and outputs.

    `guards` are those of the arguments' open sizes. Even a plugin's macro is shown such sizes.
    """
    return _Lowering(limits, evaluator, guards or Guards()).lower(network, arguments)


class _Lowering(Tracer):
    """Unlike a trace, it keeps control flow, shorthands and the nodes that it folds.

    So the file holds weights as compactly as the model did, and loads to the same plan.
    """

    def __init__(self, limits: Limits, evaluator: Evaluator, guards: Guards) -> None:
        super().__init__(limits, evaluator, None)
        self._guards = guards

    def lower(self, network: Network, arguments: Sequence[Tensor]) -> Network:
        starts = [attrs.evolve(tensor) for tensor in arguments]
        copies = dict(zip(network.arguments, starts, strict=True))
        outer_nodes, outer_depth = self.nodes, self._depth
        nodes: list[Node] = []
        self.nodes = nodes
        try:
            for node in graph_of(network).nodes:
                self._guards.cause = node
                for old, new in zip(node.outputs, self._copy(node.substitute(copies)), strict=True):
                    new.name = new.name or old.name
                    copies[old] = new
        finally:
            self.nodes, self._depth = outer_nodes, outer_depth
        results = [copies.get(tensor, tensor) for tensor in network.results]
        lowered = Network()
        lowered.nodes = list(Graph.pruned(nodes, starts, results).nodes)
        lowered.inputs, lowered.outputs = numbered(starts), numbered(results)
        return lowered

    def apply_many(self, op: Operator, *inputs: Tensor, **options: Any) -> tuple[Tensor, ...]:
        outputs = super().apply_many(op, *inputs, **options)
        if self.nodes and self.nodes[-1].outputs is outputs and type(self.nodes[-1].op) is type(op):
            self.nodes[-1] = attrs.evolve(self.nodes[-1], op=op)  # "same" padding suits any size.
        return outputs

    def append(self, node: Node) -> tuple[Tensor, ...]:
        if isinstance(node.op, Macro) or not all(each.is_static for each in node.outputs):
            self.nodes.append(node)
            return node.outputs
        outputs = super().append(node)
        is_folded = outputs is not node.outputs
        # A folded node stays, unless it was arithmetic on sizes: a formula stands for that.
        if is_folded and not any(each.contents for each in node.inputs):
            self.nodes.append(attrs.evolve(node, outputs=outputs))
        return outputs

    def _copy(self, node: Node) -> tuple[Tensor, ...]:
        op = node.op
        is_decided = isinstance(op, If) and node.inputs[0].is_constant
        if isinstance(op, While | Loop | If) and not is_decided:
            return self._copy_control_flow(node)
        needs_shapes = isinstance(op, Macro) and not isinstance(op, Call | If)
        if needs_shapes and not all(tensor.is_static for tensor in node.inputs):
            raise ShapeNeededError(f"{node} needs to know the shapes of its inputs")
        try:
            return super()._copy(node)
        except NotInlinableError as error:
            raise UnsupportedError(f"{node} is not made of core operators") from error
        except ValueNeededError as error:
            raise UnsupportedError(f"{node} takes its shape from a value in each run") from error
        except UnsupportedError as error:
            if isinstance(op, ControlFlow):
                raise
            raise type(error)(f"{node}: {error}") from error

    def _copy_control_flow(self, node: Node) -> tuple[Tensor, ...]:
        """Copy a branch or a loop as such, with its subgraphs lowered."""
        self._depth += 1
        self.limits.check("nesting", self._depth, "the network")
        op: ControlFlow
        match node.op:
            case If():
                first, second = self._lower_branches(node.op, node.inputs[1:])
                op = If(first, second)
                results = list(map(either, first.results, second.results))
            case While(condition, body):
                pairs = enumerate(zip(body.arguments, body.results, strict=True))
                carried = {index: index for index, (old, new) in pairs if old is not new}
                body = self._lower_body(body, list(node.inputs), carried)
                op = While(self.lower(condition, body.arguments), body)
                results = list(body.arguments)
            case Loop(body, count):
                carried = {index + 1: index for index in range(1 + count)}
                body = self._lower_body(body, [Tensor((), "int64"), *node.inputs[1:]], carried)
                stacks = (each.like((UNKNOWN, *each.shape)) for each in body.results[1 + count :])
                op = Loop(body, count)
                results = [*body.arguments[2 : 2 + count], *stacks]
        self._depth -= 1
        outputs = tuple(attrs.evolve(each, constant=None) for each in results[: len(node.outputs)])
        return self.append(attrs.evolve(node, op=op, outputs=outputs))

    def _lower_branches(self, op: If, arguments: Sequence[Tensor]) -> list[Network]:
        """One branch may be meant for other shapes. It then fails only in a run that takes it."""
        outcomes: list[Network | InvalidArgumentError] = []
        for branch in op.subgraphs:
            try:
                outcomes.append(self.lower(branch, arguments))
            except InvalidArgumentError as error:
                outcomes.append(error)
        if not (sound := [each for each in outcomes if isinstance(each, Network)]):
            raise InvalidArgumentError(str(outcomes[0]))
        return [
            each if isinstance(each, Network) else Refusal(str(each)).branch(like=sound[0])
            for each in outcomes
        ]

    def _lower_body(
        self, body: Network, arguments: list[Tensor], carried: dict[int, int]
    ) -> Network:
        """`carried` says which result each changing argument takes. Sizes that change open up."""
        for index in carried:
            arguments[index] = either(arguments[index], arguments[index])  # No longer a constant.
        while True:
            before = [each.info for each in arguments]
            lowered = self.lower(body, arguments)
            for index, source in carried.items():
                arguments[index] = either(arguments[index], lowered.results[source])
            if before == [each.info for each in arguments]:
                return lowered


def numbered(tensors: Sequence[Tensor]) -> dict[str, Tensor]:
    """The ports of a graph, which are known only by their positions."""
    return {str(index): tensor for index, tensor in enumerate(tensors)}


def either(first: Tensor, second: Tensor) -> Tensor:
    """A tensor that stands for both."""
    has_rank = first.has_rank and second.has_rank and first.rank == second.rank
    pairs = zip(first.shape, second.shape, strict=True) if has_rank else ()
    shape = tuple(a if a == b else UNKNOWN for a, b in pairs)
    return Tensor(shape, first.dtype, first.quantization, first.name, has_rank=has_rank)
