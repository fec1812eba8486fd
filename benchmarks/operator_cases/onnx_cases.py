"""ONNX's operators."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from operator_cases.case import (
    RANDOM,
    Array,
    Case,
    Fed,
    boxes,
    flags,
    fractions,
    integers,
    normal,
    weights,
)

IMAGE, TOKENS, VOLUME = (1, 64, 112, 112), (1, 384, 1024), (1, 32, 16, 56, 56)
MICROSOFT: dict[str, Any] = {"domain": "com.microsoft"}


def node(name: str, *operands: Any, outputs: int = 1, opset: int = 21, **attributes: Any) -> Case:
    """One operator, which is the first word of `name`. None leaves an operand out."""
    given = {f"x{number}": x for number, x in enumerate(operands) if x is not None}
    inputs = ["" if x is None else f"x{number}" for number, x in enumerate(operands)]
    results = [f"y{number}" for number in range(outputs)]
    nodes = [helper.make_node(name.split()[0], inputs, results, **attributes)]
    return Case(name, ".onnx", lambda: _model(nodes, given, opset))


def graph(name: str, text: str, **operands: Any) -> Case:
    """Several operators, in ONNX's text form. The last gives the output."""
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    return Case(name, ".onnx", lambda: _model(list(nodes), operands, 21))


def _model(
    nodes: list[onnx.NodeProto], operands: dict[str, Any], opset: int
) -> tuple[bytes, dict[str, Array]]:
    feeds = {name: x.array for name, x in operands.items() if isinstance(x, Fed)}
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    constants = [
        numpy_helper.from_array(_constant(x), name)
        for name, x in operands.items()
        if name not in feeds
    ]
    outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
    opsets = {"": opset, "com.microsoft": 1, "ai.onnx.ml": 3}
    model = helper.make_model(
        helper.make_graph(nodes, "case", inputs, outputs, constants),
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        ir_version=10,
    )
    return model.SerializeToString(), feeds


def _constant(value: Any) -> Array:
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array


def cases() -> Iterator[Case]:
    for group in (_elements, _reductions, _moves, _selections, _images, _volumes, _layers):
        yield from group()
    for group in (_quantized, _transformers, _classical):
        yield from group()


def _elements() -> Iterator[Case]:
    x, other, unit, mask = normal(*TOKENS), normal(*TOKENS), fractions(*TOKENS), flags(*TOKENS)
    ids = integers(1000, *TOKENS)
    unary = """Abs Neg Sign Floor Ceil Round Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Sigmoid
        Softplus Softsign Relu LeakyRelu Elu Selu Celu HardSigmoid HardSwish Mish Gelu
        ThresholdedRelu Reciprocal IsNaN IsInf"""
    yield from (node(name, x) for name in unary.split())
    yield from (node(name, unit) for name in ("Sqrt", "Log", "Asin", "Acos", "Atanh"))
    binary = "Add Sub Mul Div Min Max Sum Mean Equal Less LessOrEqual Greater GreaterOrEqual"
    yield from (node(name, x, other) for name in binary.split())
    yield from (node(name, mask, flags(*TOKENS)) for name in ("And", "Or", "Xor"))
    yield from (node(f"{name} int64", ids, Fed(ids.array[:, ::-1] + 1)) for name in ("Add", "Div"))
    yield node("Mod int64", ids, 7)
    yield node("Pow int64", ids, 2)
    yield node("Clip int64", ids, 5, 500)
    yield node("Sign int64", ids)
    yield node("BitwiseAnd", ids, 255)
    yield node("BitShift", Fed(ids.array.astype(np.uint32)), np.uint32(4), direction="RIGHT")
    yield node("Mul float64", *(Fed(each.array.astype(np.float64)) for each in (x, other)))
    yield node("Mod", x, 1.5, fmod=1)
    yield node("Not", mask)
    yield node("Pow", unit, other)
    yield node("Pow square", x, 2.0)
    yield node("Pow 0.3", unit, 0.3)
    yield node("Clip", x, 0.0, 6.0)
    yield node("PRelu", normal(*IMAGE), weights(64, 1, 1))
    yield node("Where", mask, x, other)
    yield node("Add of 3 channels", normal(1, 512, 512, 3), weights(3))
    yield node("Add float16", Fed(x.array.astype(np.float16)), Fed(x.array.astype(np.float16)))
    yield node("Cast to int64", x, to=onnx.TensorProto.INT64)
    yield node("Cast to float16", x, to=onnx.TensorProto.FLOAT16)
    yield node("Cast from uint8", integers(256, *IMAGE, dtype=np.uint8), to=onnx.TensorProto.FLOAT)
    yield node("RandomNormalLike", x)
    yield node("RandomUniformLike", x)


def _reductions() -> Iterator[Case]:
    x, image, logits = normal(*TOKENS), normal(*IMAGE), normal(1, 21, 256, 256)
    for kind in ("Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "SumSquare", "LogSumExp"):
        yield node(f"Reduce{kind}", x, [2])
    yield node("ReduceMean of channels", image, [1])
    yield node("ReduceMax of channels", image, [1])
    yield node("ReduceSum int64", integers(2, *TOKENS), [2])
    yield node("ReduceMax int32", integers(999, *TOKENS, dtype=np.int32), [1])
    yield node("ReduceSum of triples", normal(200_000, 3), [1])
    yield node("ReduceMax of classes", normal(1, 8400, 20), [2])
    yield node("ReduceSum float64", Fed(x.array.astype(np.float64)), [2])
    yield node("ArgMax", x, axis=2)
    yield node("ArgMax of pairs", normal(200_000, 2), axis=1)
    yield node("ArgMin of channels", logits, axis=1)
    yield node("CumSum", x, 2)
    yield node("CumSum of columns", x, 1)
    yield node("CumSum int64", integers(2, 64, 4096), 1)
    yield from (node(name, x) for name in ("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"))
    yield node("Softmax of channels", logits, axis=1)
    yield node("Softmax of pairs", normal(1, 100_000, 2))
    yield node("LayerNormalization", x, weights(1024), weights(1024))
    gain, bias = weights(64), weights(64)
    yield node("BatchNormalization", image, gain, bias, bias, abs(gain))
    yield node("InstanceNormalization", image, gain, bias)
    yield node("GroupNormalization", image, gain, bias, num_groups=32)
    yield node("LayerNormalization of pixels", normal(1, 128, 128, 24), weights(24), weights(24))
    yield node("MeanVarianceNormalization", image)
    yield node("LRN", normal(1, 96, 55, 55), size=5)


def _moves() -> Iterator[Case]:
    x, image = normal(*TOKENS), normal(*IMAGE)
    yield node("Transpose", x, perm=[0, 2, 1])
    yield node("Transpose of heads", normal(1, 384, 16, 64), perm=[0, 2, 1, 3])
    yield node("Transpose to planes", normal(1, 512, 512, 3), perm=[0, 3, 1, 2])
    yield node("Transpose to pixels", normal(1, 3, 512, 512), perm=[0, 2, 3, 1])
    yield node("Reshape", x, [384, 16, 64])
    yield node("Concat", image, normal(*IMAGE), axis=1)
    yield node("Concat of pairs", normal(200_000, 1), normal(200_000, 1), axis=1)
    yield node("Split", x, axis=2, num_outputs=2, outputs=2)
    yield node("Slice", x, [0], [512], [2])
    yield node("Slice by 2", image, [0, 0], [112, 112], [2, 3], [2, 2])
    yield node("Slice backwards", x, [-1], [-2000], [2], [-1])
    for mode in ("constant", "reflect", "edge"):
        yield node(f"Pad {mode}", image, [0, 0, 3, 3, 0, 0, 3, 3], mode=mode)
    yield node("Pad of a sound", normal(1, 128, 4000), [0, 0, 3, 0, 0, 3], mode="reflect")
    yield node("Range", Fed(np.array(0)), Fed(np.array(200_000)), 1)
    yield node("ConstantOfShape", Fed(np.array(TOKENS)))
    yield node("Expand", normal(1, 384, 1), TOKENS)
    yield node("Tile", normal(1, 96, 256), [1, 4, 4])
    yield node("DepthToSpace", image, blocksize=2, mode="CRD")
    yield node("SpaceToDepth", image, blocksize=2)
    yield node("Trilu", normal(1024, 1024))
    yield node("OneHot", integers(256, 2048), 256, [0.0, 1.0])
    yield node("ReverseSequence", normal(200, 8, 256), Fed(np.arange(193, 201)))
    yield node("Gather", weights(30_000, 384), integers(30_000, 1, 512))
    yield node("Gather of columns", x, integers(1024, 512), axis=2)
    yield node("GatherElements", x, integers(1024, *TOKENS), axis=2)
    yield node("GatherND", normal(256, 256, 64), integers(256, 5000, 2))
    rows = Fed(RANDOM.permutation(4096)[:1024, None])
    yield node("ScatterND", normal(4096, 256), rows, normal(1024, 256))
    places = Fed(np.argwhere(RANDOM.random((512, 512)) < 0.3))
    yield node("ScatterND of elements", normal(512, 512), places, normal(len(places.array)))
    yield node("ScatterElements", x, integers(1024, *TOKENS), x, axis=2, reduction="add")


def _selections() -> Iterator[Case]:
    yield node("TopK of a detector", normal(1, 672_000), [300], outputs=2)
    yield node("TopK of a vocabulary", normal(4, 50_000), [50], outputs=2)
    yield node("TopK of experts", normal(4096, 64), [4], outputs=2)
    yield node("TopK as a sort", normal(1, 20_000), [20_000], outputs=2)
    yield node("TopK int64", integers(10**6, 1, 100_000), [300], outputs=2)
    yield node("NonZero", flags(512, 512))
    yield node("Compress", normal(8400, 84), flags(8400), axis=0)
    yield node("Unique", integers(5000, 50_000), outputs=4)
    found, scores = Fed(boxes(8400, 640)[None]), fractions(1, 80, 8400)
    yield node("NonMaxSuppression", found, scores, [100], [0.5], [0.993])
    yield node("NonMaxSuppression of proposals", found, fractions(1, 1, 8400), [1000], [0.7])


def _images() -> Iterator[Case]:
    x, small = normal(*IMAGE), normal(1, 128, 56, 56)
    same: dict[str, Any] = {"pads": [1] * 4}
    yield node("Conv 3 x 3", small, weights(128, 128, 3, 3), **same)
    yield node("Conv 1 x 1", small, weights(256, 128, 1, 1))
    yield node("Conv of a photo", normal(1, 3, 224, 224), weights(64, 3, 7, 7), strides=[2, 2])
    yield node("Conv of patches", normal(1, 3, 224, 224), weights(384, 3, 16, 16), strides=[16, 16])
    yield node("Conv dilated", small, weights(128, 128, 3, 3), dilations=[6, 6], pads=[6] * 4)
    yield node("Conv in groups", small, weights(128, 4, 3, 3), group=32, **same)
    for side in (3, 7, 13, 31):
        filters, pads = weights(128, 1, side, side), [side // 2] * 4
        yield node(f"Conv depthwise {side} x {side}", small, filters, group=128, pads=pads)
    yield node("Conv depthwise, doubling", small, weights(256, 1, 3, 3), group=128, **same)
    yield node("Conv of one channel", normal(1, 1, 512, 512), weights(1, 1, 5, 5))
    yield node("Conv by computed weights", small, Fed(weights(128, 128, 3, 3)), **same)
    yield node("Conv as a correlation", normal(1, 256, 31, 31), normal(256, 1, 5, 5), group=256)
    yield node("Conv to 3 channels", normal(1, 64, 256, 256), weights(3, 64, 3, 3), **same)
    sound = normal(1, 128, 4000)
    yield node("Conv 1-D", sound, weights(128, 128, 7), dilations=[3], pads=[9, 9])
    yield node("Conv 1-D depthwise", sound, weights(128, 1, 31), group=128, pads=[15, 15])
    yield node("ConvTranspose", small, weights(128, 64, 4, 4), strides=[2, 2], **same)
    computed = Fed(weights(128, 64, 3, 3))
    yield node("ConvTranspose by computed weights", small, computed, strides=[2, 2])
    yield node("ConvTranspose depthwise", small, weights(128, 1, 4, 4), strides=[2, 2], group=128)
    yield node("ConvTranspose 1-D", sound, weights(128, 64, 16), strides=[8], pads=[4, 4])
    yield node(
        "ConvTranspose as ISTFT", normal(1, 1026, 200), weights(1026, 1, 1024), strides=[320]
    )
    offsets = normal(1, 18, 56, 56)
    yield node("DeformConv", small, weights(128, 128, 3, 3), offsets, **same)
    for name in ("MaxPool", "AveragePool", "LpPool"):
        yield node(name, x, kernel_shape=[3, 3], strides=[2, 2], **same)
    yield node("MaxPool 13 x 13", normal(1, 512, 20, 20), kernel_shape=[13, 13], pads=[6] * 4)
    yield node("AveragePool 1-D", sound, kernel_shape=[4], strides=[2])
    yield node("MaxPool of a heat map", normal(1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4)
    yield node("MaxPool uint8", integers(256, *IMAGE, dtype=np.uint8), kernel_shape=[3, 3])
    corners = np.arange(np.prod(IMAGE)).reshape(IMAGE)[..., ::2, ::2].copy()
    halving: dict[str, Any] = {"kernel_shape": [2, 2], "strides": [2, 2]}
    yield node("MaxUnpool", normal(*corners.shape), Fed(corners), **halving)
    yield node("MaxPool with indices", x, kernel_shape=[2, 2], strides=[2, 2], outputs=2)
    yield from (node(name, x) for name in ("GlobalAveragePool", "GlobalMaxPool"))
    for mode in ("nearest", "linear", "cubic"):
        yield node(f"Resize {mode}", small, None, [1.0, 1.0, 2.0, 2.0], mode=mode)
    photo = normal(1, 3, 720, 1280)
    yield node("Resize of a photo", photo, None, None, [1, 3, 360, 640], mode="linear")
    yield node(
        "Resize antialiased", photo, None, None, [1, 3, 224, 224], mode="linear", antialias=1
    )
    pixels = integers(256, 1, 720, 1280, 3, dtype=np.uint8)
    yield node("Resize uint8", pixels, None, None, [1, 360, 640, 3], mode="linear")
    yield node(
        "Resize of a mask", normal(1, 1, 256, 256), None, None, [1, 1, 1024, 1024], mode="linear"
    )
    yield node("AffineGrid", normal(1, 2, 3), [1, 3, 512, 512])
    yield node(
        "GridSample of a photo",
        photo,
        Fed(RANDOM.uniform(-1, 1, (1, 360, 640, 2)).astype(np.float32)),
    )
    yield node("Resize 1-D", sound, None, [1.0, 1.0, 2.0], mode="linear")
    yield node("GridSample", x, Fed(RANDOM.uniform(-1, 1, (1, 112, 112, 2)).astype(np.float32)))
    regions = normal(1, 256, 100, 100), Fed(boxes(300, 99)), np.zeros(300, np.int64)
    yield node("RoiAlign", *regions, output_height=7, output_width=7)
    yield node("Col2Im", normal(1, 32 * 9, 54 * 54), [56, 56], [3, 3])


def _volumes() -> Iterator[Case]:
    x = normal(*VOLUME)
    same: dict[str, Any] = {"pads": [1] * 6}
    halving: dict[str, Any] = {"kernel_shape": [2] * 3, "strides": [2] * 3}
    yield node("Conv 3-D", x, weights(32, 32, 3, 3, 3), **same)
    yield node("Conv 3-D depthwise", x, weights(32, 1, 3, 3, 3), group=32, **same)
    small = normal(1, 32, 8, 28, 28)
    yield node("ConvTranspose 3-D", small, weights(32, 16, 2, 2, 2), **halving)
    yield node("ConvTranspose 3-D, overlapping", small, weights(32, 16, 4, 4, 4), strides=[2] * 3)
    yield from (node(f"{name} 3-D", x, **halving) for name in ("MaxPool", "AveragePool"))
    yield node("Resize 3-D", small, None, [1.0, 1.0, 2.0, 2.0, 2.0], mode="linear")
    block = """c{1} = Conv <pads = [1, 1, 1, 1, 1, 1]> (x{0}, w{1}) r{1} = Relu(c{1})
        x{1} = MaxPool <kernel_shape = [2, 2, 2], strides = [2, 2, 2]> (r{1}) """
    yield graph(
        "A 3-D CNN",
        "".join(block.format(n, n + 1) for n in range(3)) + "y = GlobalAveragePool(x3)",
        x0=normal(1, 3, 16, 64, 64),
        w1=weights(32, 3, 3, 3, 3),
        w2=weights(64, 32, 3, 3, 3),
        w3=weights(128, 64, 3, 3, 3),
    )


def _layers() -> Iterator[Case]:
    x, heads = normal(*TOKENS), normal(12, 384, 64)
    yield node("MatMul", x, weights(1024, 1024))
    yield node("MatMul of one row", normal(1, 2048), weights(2048, 2048))
    yield node("MatMul of heads", heads, normal(12, 64, 384))
    yield node("MatMul of small matrices", normal(20_000, 3, 3), normal(20_000, 3, 1))
    yield node("MatMul by a vector", x, weights(1024))
    yield node("MatMul int32", *(integers(9, 256, 256, dtype=np.int32) for _ in range(2)))
    yield node("Gemm", normal(64, 2048), weights(1000, 2048), weights(1000), transB=1)
    yield node("Einsum", heads, normal(12, 384, 64), equation="hqd,hkd->hqk")
    for name, gates in (("LSTM", 4), ("GRU", 3), ("RNN", 1)):
        matrices = weights(1, gates * 256, 128), weights(1, gates * 256, 256)
        yield node(name, normal(100, 1, 128), *matrices, hidden_size=256)
    yield node("STFT", normal(1, 160_000, 1), 160, np.hanning(400), 400)
    yield node("STFT of 512", normal(1, 160_000, 1), 128, np.hanning(512), 512)
    yield node("DFT", normal(256, 1024, 2), None, 1)


def _quantized() -> Iterator[Case]:
    x, scale = normal(*TOKENS), (0.05, np.uint8(128))
    rows, image = (integers(256, *shape, dtype=np.uint8) for shape in (TOKENS, (1, 128, 56, 56)))
    matrix = RANDOM.integers(-63, 64, (1024, 1024), np.int8)
    filters, small = RANDOM.integers(-63, 64, (128, 128, 3, 3), np.int8), (0.001, np.int8(0))
    yield node("QuantizeLinear", x, *scale)
    yield node("DequantizeLinear", rows, *scale)
    yield node("DynamicQuantizeLinear", x, outputs=3)
    yield node("MatMulInteger", rows, matrix, scale[1])
    yield node("QLinearMatMul", rows, *scale, matrix, *small, *scale)
    yield node("ConvInteger", image, filters, scale[1], pads=[1] * 4)
    yield node("QLinearConv", image, *scale, filters, *small, *scale, pads=[1] * 4)
    yield node(
        "MatMulInteger of heads",
        integers(256, 12, 384, 64, dtype=np.uint8),
        integers(256, 12, 64, 384, dtype=np.uint8),
        scale[1],
        scale[1],
    )
    yield node("ConvInteger depthwise", image, filters[:, :1], scale[1], pads=[1] * 4, group=128)
    yield graph(
        "QLinearSoftmax",
        "y = com.microsoft.QLinearSoftmax <axis = -1, opset = 13> (x, scale, zero, step, zero)",
        x=rows,
        scale=0.05,
        zero=np.uint8(0),
        step=1 / 256,
    )
    yield node("QLinearSigmoid", rows, *scale, *scale, **MICROSOFT)
    yield node("QLinearGlobalAveragePool", image, *scale, *scale, **MICROSOFT)
    yield node("QLinearAdd", rows, *scale, rows, *scale, *scale, **MICROSOFT)
    yield graph(
        "ConvInteger with a bias",
        """q, s, z = DynamicQuantizeLinear(x) both = Mul(s, scale)
        steps = Div(bias, both) whole = Floor(steps) offsets = Cast <to = 6> (whole)
        columns = Reshape(offsets, shape) sums = ConvInteger <pads = [3, 3]> (q, w, z, zero)
        biased = Add(sums, columns) real = Cast <to = 1> (biased) y = Mul(real, both)""",
        x=normal(1, 128, 4000),
        w=RANDOM.integers(0, 256, (128, 128, 7), np.uint8),
        zero=np.uint8(121),
        scale=0.001,
        bias=weights(128),
        shape=[1, -1, 1],
    )


def _transformers() -> Iterator[Case]:
    x, gain, bias = normal(*TOKENS), weights(1024), weights(1024)
    heads = [normal(1, 16, 384, 64) for _ in range(3)]
    yield node("Attention", *heads, opset=23, is_causal=1)
    yield node("RMSNormalization", x, gain, opset=23)
    angles, positions = weights(2048, 32), Fed(np.arange(384)[None])
    yield node("RotaryEmbedding", heads[0], angles, angles, positions, opset=23)
    yield node("MultiHeadAttention", x, normal(*TOKENS), normal(*TOKENS), num_heads=16, **MICROSOFT)
    yield node("SkipLayerNormalization", x, normal(*TOKENS), gain, bias, **MICROSOFT)
    yield from (node(name, x, bias, **MICROSOFT) for name in ("BiasGelu", "FastGelu"))
    yield node("QuickGelu", x, **MICROSOFT)
    blocks = RANDOM.integers(0, 256, (2048, 32, 16), np.uint8), abs(weights(2048, 32))
    sizes: dict[str, Any] = {"K": 1024, "N": 2048, "bits": 4, "block_size": 32, **MICROSOFT}
    yield node("MatMulNBits", x, *blocks, **sizes)
    yield node("MatMulNBits of one row", normal(1, 1, 1024), *blocks, **sizes)


def _classical() -> Iterator[Case]:
    x = normal(5000, 32)
    domain: dict[str, Any] = {"domain": "ai.onnx.ml"}
    row, matrix = weights(32).tolist(), weights(200, 32).ravel().tolist()
    yield node("Scaler", x, offset=row, scale=row, **domain)
    yield node("Normalizer", x, norm="L2", **domain)
    yield node(
        "LinearRegressor", x, coefficients=matrix, intercepts=matrix[:200], targets=200, **domain
    )
    kernel: dict[str, Any] = {"kernel_type": "RBF", "kernel_params": [0.03, 0.0, 3.0], **domain}
    vectors: dict[str, Any] = {"n_supports": 200, "support_vectors": matrix, "rho": [0.5]}
    yield node("SVMRegressor", x, coefficients=matrix[:200], **vectors, **kernel)
    yield node("TreeEnsembleRegressor", x, **_forest(100, depth=6, features=32), **domain)


def _forest(count: int, depth: int, features: int) -> dict[str, Any]:
    """Full trees, in which node n has the children 2n + 1 and 2n + 2."""
    trees, nodes = np.indices((count, 2 ** (depth + 1) - 1)).reshape(2, -1)
    is_leaf = nodes >= 2**depth - 1
    lists = {
        "nodes_treeids": trees,
        "nodes_nodeids": nodes,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": RANDOM.integers(features, size=nodes.size),
        "nodes_values": weights(nodes.size),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * nodes + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * nodes + 2),
        "target_treeids": trees[is_leaf],
        "target_nodeids": nodes[is_leaf],
        "target_ids": np.zeros_like(nodes[is_leaf]),
        "target_weights": weights(is_leaf.sum()),
    }
    return {"n_targets": 1} | {name: array.tolist() for name, array in lists.items()}
