"""The operators that CpuAcc's fusion makes."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from armnn.graph import Graph, Node, Operator, Tensor
from armnn.graph.shapes import with_size


@attrs.frozen(eq=False)
class Group(Operator):
    """Nodes that run as one. Only the last one's output is seen outside."""

    nodes: tuple[Node, ...]
    ports: tuple[Tensor, ...]  # What they read from outside.

    @classmethod
    def node(cls, nodes: Sequence[Node]) -> Node:
        """Return the node that stands for `nodes`."""
        made = {node.output for node in nodes}
        ports = tuple({t: None for node in nodes for t in node.inputs if t not in made})
        name, *fused = dict.fromkeys(name for node in nodes for name in node.sources)
        op = cls(tuple(nodes), ports)
        return Node(op, ports, nodes[-1].outputs, name, tuple(fused), nodes[-1].backend)

    @property
    def label(self) -> str:
        return "+".join(node.op.label for node in self.nodes)

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.nodes[-1].output.like()


def members(node: Node) -> list[Node]:
    """Return a group's nodes, on the tensors that the group has now, or else just this node."""
    if not isinstance(node.op, Group):
        return [node]
    inputs = dict(zip(node.op.ports, node.inputs, strict=True))
    *first, last = (member.substitute(inputs) for member in node.op.nodes)
    return [*first, attrs.evolve(last, outputs=node.outputs)]


class Chain(Group):
    """Element-wise nodes, computed in one pass."""


class WithEpilogue(Group):
    """A node, and the element-wise nodes that its kernel applies before it stores a result."""


class Strips(Group):
    """A line of nodes on images, run a few rows at a time so that their results stay in cache."""


@attrs.frozen(eq=False)
class Repeated(Operator):
    """An `ops.Recurrence`, with its step fused. That takes one moment of the same inputs."""

    layer: Operator
    step: Graph

    @property
    def label(self) -> str:
        return self.layer.label

    def infer(self, *inputs: Tensor) -> Tensor | Sequence[Tensor]:
        return self.layer.infer(*inputs)


@attrs.frozen
class Frame(Operator):
    """An image, NHWC or else `planar` NCHW, as NHWC with `pads` around it that hold `value`."""

    pads: tuple[tuple[int, int], ...]
    planar: bool = False
    value: float = 0  # As stored.

    def infer(self, x: Tensor) -> Tensor:
        sizes, channels = (x.shape[2:], x.shape[1]) if self.planar else (x.shape[1:3], x.shape[3])
        padded = (size + sum(pads) for size, pads in zip(sizes, self.pads, strict=True))
        return x.like((x.shape[0], *padded, channels))


@attrs.frozen
class WeightedGather(Operator):
    """x, indices [taps, size], as many weights -> x with `size` weighted sums along `axis`."""

    axis: int
    wraps: bool = False

    def infer(self, x: Tensor, indices: Tensor, weights: Tensor) -> Tensor:
        return x.like(with_size(x.shape, self.axis, indices.shape[1]))


@attrs.frozen
class ArangeFrom(Operator):
    """An int64 scalar -> `count` consecutive integers, from that one on."""

    count: int

    def infer(self, first: Tensor) -> Tensor:
        return first.like((self.count,))


@attrs.frozen
class ScatterColumns(Operator):
    """`scatter`, an `ops.ScatterNd`, with its updates transposed: one column for each index."""

    scatter: Operator

    def infer(self, x: Tensor, indices: Tensor, columns: Tensor) -> Tensor:
        return x.like()
