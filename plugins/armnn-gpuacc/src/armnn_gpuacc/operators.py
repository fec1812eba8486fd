"""Several nodes that run as one kernel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias, cast

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Node, Operator, Rewriter, Tensor
from armnn_gpuacc.formulas import RESULT, Expression, substituted, tensors_in

Core: TypeAlias = (
    ops.Conv2d | ops.TransposeConv2d | ops.FullyConnected | ops.MatMul | ops.BlockFullyConnected
)
Norm: TypeAlias = ops.LayerNorm | ops.RmsNorm
AnyAttention: TypeAlias = ops.Attention | ops.GroupedAttention
TakesSlices: TypeAlias = AnyAttention | ops.RotaryEmbedding | ops.CacheUpdate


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
    moves: tuple[Node, ...] = ()
    """A dense core reads its input's rows in the order that these nodes would leave them in."""
    norm: Norm | None = None
    """Comes before a dense core, with no gain or bias. The last operand has its weights' sums."""
    keeps_moments: bool = False
    """A second output has the norm's mean and reciprocal deviation for each row."""
    gapped: bool = False
    """Its result may be some of the channels of a wider tensor."""

    @classmethod
    def of(cls, node: Node) -> Block | None:
        """The node as a block, if it is a fused one or a float operator that can be a core."""
        if isinstance(node.op, Fused):
            return node.op.block.over(dict(zip(node.op.block.tensors, node.inputs, strict=True)))
        if isinstance(node.op, Core) and is_float(node.output) and is_float(node.inputs[0]):
            is_packed = isinstance(node.op, ops.BlockFullyConnected)
            if not is_packed and not all(map(is_float, node.inputs)):
                return None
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

    def add_to(self, rewriter: Rewriter, output: Tensor) -> Tensor:
        """Add the block as a node whose result is like `output`."""
        result, *_ = rewriter.apply_many(self._operator(output), *self.tensors)
        return result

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

    def infer(self, *inputs: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        if self.block.keeps_moments:
            return self.output.like(), Tensor((*inputs[0].shape[:-1], 2), np.float32)
        return self.output.like()


@attrs.frozen
class ExpandedDepthwise(Operator):
    """A pointwise convolution, then a depthwise one.

    The inputs are the image, then the weights and the bias of each. `hidden` and `epilogue` follow
    the two biases.
    """

    hidden: Expression
    depthwise: ops.Conv2d
    epilogue: Expression
    output: Tensor
    means: Tensor | None
    """Stands for a second output, [images, tiles, 1, channels], whose mean is the first's."""

    @property
    def label(self) -> str:
        return self.depthwise.label

    def infer(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(each.like() for each in (self.output, self.means) if each)


@attrs.frozen
class Stem(Operator):
    """A first convolution, with the quantisation of its image or the pool of its result."""

    layer: Operator
    result: Tensor
    """Stands for the layer's own."""
    output: Tensor
    stored: Tensor | None = None
    """Stands for the layer's image, where the node's own is of floats."""
    pool: ops.Pool2d | None = None

    @classmethod
    def of(cls, node: Node) -> Stem:
        """The node's own operator, or else one that does just the same."""
        if isinstance(node.op, Stem):
            return node.op
        return cls(node.op, node.output.like(), node.output.like())

    @property
    def label(self) -> str:
        return self.layer.label

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.output.like()

    def member(self, node: Node) -> Node:
        """The layer as a node of its own."""
        image, *others = node.inputs
        result = self.result.like((image.shape[0], *self.result.shape[1:]))
        image = self.stored.like(image.shape) if self.stored else image
        return Node(self.layer, (image, *others), (result,))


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


@attrs.frozen
class RowPatches(Operator):
    """For each place of a filter's row on an image, the channels under it, padded to whole chunks.

    The result is an NHWC image, as high as the input and as wide as the convolution's output.
    """

    taps: int
    stride: int
    dilation: int
    padding_before: int
    planar: bool
    """The input is NCHW."""
    output: Tensor

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.output.like()


class Features(NamedTuple):
    """Part of a tensor's last axis."""

    start: int
    length: int


@attrs.frozen
class Sliced(Operator):
    """An operator that reads only some features of its inputs, such as a third of a projection."""

    op: TakesSlices
    features: tuple[Features, ...]
    output: Tensor

    @classmethod
    def of(cls, node: Node) -> Sliced:
        """The node's own operator, or else one that reads all of each input."""
        if isinstance(node.op, Sliced):
            return node.op
        features = tuple(Features(0, x.shape[-1]) for x in node.inputs)
        return cls(cast("TakesSlices", node.op), features, node.output.like())

    @property
    def label(self) -> str:
        return self.op.label

    def infer(self, *inputs: Tensor) -> Tensor:
        return self.output.like()


def unsliced(op: Operator) -> Operator:
    return op.op if isinstance(op, Sliced) else op


def is_float(tensor: Tensor) -> bool:
    return tensor.dtype.name in ("float32", "float16") and not tensor.quantization
