"""The operators: one small set for every model format and backend."""

from armnn.ops._checks import UNBOUNDED, Bounds
from armnn.ops.activation import Activation, ActivationKind
from armnn.ops.attention import GroupedAttention
from armnn.ops.blocks import BlockDequantize, BlockFullyConnected, BlockGather
from armnn.ops.cache import CacheUpdate
from armnn.ops.composite import (
    Attention,
    DynamicFullyConnected,
    LayerNorm,
    RmsNorm,
    RotaryEmbedding,
    RoundToBytes,
)
from armnn.ops.convolution import Conv2d, Conv3d, TransposeConv2d
from armnn.ops.detection import DetectionPostProcess, SoftSuppression
from armnn.ops.elementwise import (
    Binary,
    BinaryKind,
    Bitcast,
    Cast,
    Clamp,
    Compare,
    CompareKind,
    Select,
    Unary,
    UnaryKind,
)
from armnn.ops.indexing import Gather, GatherNd, ScatterKind, ScatterNd
from armnn.ops.integer import IntegerProduct
from armnn.ops.layout import Broadcast, Concat, Pad, PadMode, Reshape, Slice, Span, Transpose
from armnn.ops.linear import FullyConnected, MatMul
from armnn.ops.pooling import Pool2d, Pool3d, PoolKind
from armnn.ops.quantization import (
    Dequantize,
    Lookup,
    Quantize,
    QuantizedL2Normalize,
    QuantizedLstm,
    Rounding,
)
from armnn.ops.random import Random
from armnn.ops.recurrent import GeneralLstm, Gru, Lstm, Recurrence, Rnn
from armnn.ops.reduction import ArgReduce, CumSum, Reduce, ReduceKind, Softmax, TopK
from armnn.ops.regions import RoiAlign
from armnn.ops.resize import Resize, ResizeMethod
from armnn.ops.selection import NonMaxSuppression, NonZero, Unique
from armnn.ops.signal import Fourier
from armnn.ops.sizes import Arange, Sizes
from armnn.ops.trees import Forest
from armnn.ops.window import Window

__all__ = [
    "UNBOUNDED",
    "Activation",
    "ActivationKind",
    "Arange",
    "ArgReduce",
    "Attention",
    "Binary",
    "BinaryKind",
    "Bitcast",
    "BlockDequantize",
    "BlockFullyConnected",
    "BlockGather",
    "Bounds",
    "Broadcast",
    "CacheUpdate",
    "Cast",
    "Clamp",
    "Compare",
    "CompareKind",
    "Concat",
    "Conv2d",
    "Conv3d",
    "CumSum",
    "Dequantize",
    "DetectionPostProcess",
    "DynamicFullyConnected",
    "Forest",
    "Fourier",
    "FullyConnected",
    "Gather",
    "GatherNd",
    "GeneralLstm",
    "GroupedAttention",
    "Gru",
    "IntegerProduct",
    "LayerNorm",
    "Lookup",
    "Lstm",
    "MatMul",
    "NonMaxSuppression",
    "NonZero",
    "Pad",
    "PadMode",
    "Pool2d",
    "Pool3d",
    "PoolKind",
    "Quantize",
    "QuantizedL2Normalize",
    "QuantizedLstm",
    "Random",
    "Recurrence",
    "Reduce",
    "ReduceKind",
    "Reshape",
    "Resize",
    "ResizeMethod",
    "RmsNorm",
    "Rnn",
    "RoiAlign",
    "RotaryEmbedding",
    "RoundToBytes",
    "Rounding",
    "ScatterKind",
    "ScatterNd",
    "Select",
    "Sizes",
    "Slice",
    "SoftSuppression",
    "Softmax",
    "Span",
    "TopK",
    "Transpose",
    "TransposeConv2d",
    "Unary",
    "UnaryKind",
    "Unique",
    "Window",
]
