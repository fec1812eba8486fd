"""Several nodes that run as one kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import attrs

from armnn import ops
from armnn.graph import Node, Operator, Rewriter, Tensor
from armnn_gpuacc.formulas import RESULT, Expression, substituted, tensors_in

Product: TypeAlias = ops.Conv2d | ops.TransposeConv2d | ops.FullyConnected | ops.MatMul
AnyAttention: TypeAlias = ops.Attention | ops.GroupedAttention
Core: TypeAlias = Product | AnyAttention


@attrs.frozen
class Block:
    """`core` over `operands`, then `epilogue`. With no core, a chain of element-wise operators."""

    core: Core | None
    operands: tuple[Tensor, ...] = ()
    epilogue: Expression = RESULT
    planar: bool = False
    """A convolution's image is NCHW."""
    depthwise: ops.Conv2d | None = None
    """Runs on the image before a pointwise core. Its weights and bias are the last operands."""
    gated: bool = False
    """The last operand scales each channel of each image, before a pointwise core."""
    hidden: Expression | None = None
    """A pointwise core's input is this activation of a dense layer over each image's mean. That
    layer's weights and bias are the last operands."""
    joint: bool = False
    """Attention's query, key and value lie side by side in the first operand, given thrice."""

    @classmethod
    def of(cls, node: Node) -> Block | None:
        """The node as a block, if it is a fused one or a float operator that can be a core."""
        if isinstance(node.op, Fused):
            return node.op.block.over(dict(zip(node.op.block.tensors, node.inputs, strict=True)))
        # Attention's further inputs may be booleans and positions.
        if isinstance(node.op, Core) and all(map(is_float, (*node.inputs[:3], *node.outputs))):
            return cls(node.op, node.inputs)
        return None

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(dict.fromkeys((*self.operands, *tensors_in(self.epilogue))))

    def over(self, changes: Mapping[Tensor, Tensor]) -> Block:
        return attrs.evolve(
            self,
            operands=tuple(changes[tensor] for tensor in self.operands),
            epilogue=substituted(self.epilogue, dict(changes.items())),
        )

    @property
    def takes_epilogue(self) -> bool:
        return isinstance(self.core, Product)

    def add_to(self, rewriter: Rewriter, output: Tensor) -> Tensor:
        """Add the block as a node whose result is like `output`."""
        return rewriter.apply(self._operator(output), *self.tensors)

    def replacing(self, nodes: Sequence[Node]) -> Node:
        """The block as a node that bears the names of `nodes`, and has the last one's result."""
        name, *fused = dict.fromkeys(name for node in nodes for name in node.sources)
        last = nodes[-1]
        op = self._operator(last.output)
        return attrs.evolve(last, op=op, inputs=self.tensors, name=name, fused=tuple(fused))

    def _operator(self, output: Tensor) -> Fused:
        return Fused(self.over({tensor: tensor.like() for tensor in self.tensors}), output.like())


@attrs.frozen
class Fused(Operator):
    """A block as an operator. Its tensors only stand for the node's inputs, in their order."""

    block: Block
    output: Tensor

    @property
    def label(self) -> str:
        return self.block.core.label if self.block.core else "Elementwise"

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.output.like()


@attrs.frozen
class QuantizedBlock(Operator):
    """A layer of bytes that reads an NCHW image, or that adds a residual, which is a last input."""

    layer: ops.Conv2d | ops.FullyConnected
    result: Tensor
    """Stands for the layer's own."""
    output: Tensor
    planar: bool = False
    addition: ops.Binary | None = None

    @property
    def label(self) -> str:
        return self.layer.label

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.output.like()

    def members(self, node: Node) -> tuple[Node, Node | None]:
        """The layer, over an NHWC image, and the addition."""
        x, weights, bias, *residual = node.inputs
        if self.planar:
            x = x.like((x.shape[0], *x.shape[2:], x.shape[1]))
        if self.addition is None:
            return Node(self.layer, (x, weights, bias), node.outputs), None
        result = self.result.like(node.output.shape)
        layer = Node(self.layer, (x, weights, bias), (result,))
        return layer, Node(self.addition, (result, *residual), node.outputs)


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype.name in ("float32", "float16") and not tensor.quantization
