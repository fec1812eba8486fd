"""TFLite's operators, where they take another way through armnn than ONNX's do."""

from collections.abc import Iterator, Sequence
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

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

IMAGE, TOKENS = (1, 112, 112, 64), (1, 384, 1024)
# With their zero points: those that LiteRT asks of a softmax's or a sigmoid's output.
_SCALES = {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)}
_NOT_IN_LITERT = {
    *(f"{name} uint8" for name in ("ABS", "SQUARED_DIFFERENCE")),
    *(f"{n} int16" for n in ("HARD_SWISH", "SQUARED_DIFFERENCE", "ARG_MAX", "DEPTH_TO_SPACE")),
    "PRELU int16",  # It runs, but its negative results are wrong.
}


def table(kind: str, **fields: Any) -> Any:
    result = getattr(schema, f"{kind}T")()
    vars(result).update(fields)
    return result


def node(name: str, *operands: Any, to: Sequence[str] = (), options: Any = None) -> Case:
    """One operator, which is the first word of `name`. `to` has its outputs' types.

    A complex result cannot leave a model, so its magnitude does.
    """
    dtypes = to or [_array(operands[0]).dtype.name]
    return Case(name, ".tflite", lambda: _model(name.split()[0], operands, dtypes, options))


def _array(operand: Any) -> Array:
    if isinstance(operand, Fed | np.ndarray):
        return operand.array if isinstance(operand, Fed) else operand
    array = np.asarray(operand)
    return array.astype(f"{array.dtype.kind}4")


def _tensor(name: str, dtype: str, shape: Sequence[int], buffer: int = 0) -> Any:
    fields = {"type": getattr(schema.TensorType, dtype.upper()), "buffer": buffer}
    quantization = None
    if dtype in _SCALES:
        scale, zero_point = _SCALES[dtype]
        quantization = table("QuantizationParameters", scale=[scale], zeroPoint=[zero_point])
    return table("Tensor", name=name, shape=list(shape), quantization=quantization, **fields)


def _code(kind: str) -> Any:
    number = getattr(schema.BuiltinOperator, kind)
    return table("OperatorCode", builtinCode=number, deprecatedBuiltinCode=min(number, 127))


def _model(
    kind: str, operands: Sequence[Any], dtypes: Sequence[str], options: Any
) -> tuple[bytes, dict[str, Array]]:
    tensors, buffers, feeds = [], [table("Buffer")], {}
    for number, operand in enumerate(operands):
        array, buffer = _array(operand), 0
        if isinstance(operand, Fed):
            feeds[str(number)] = array
        else:
            buffer = len(buffers)
            buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        tensors.append(_tensor(str(number), array.dtype.name, array.shape, buffer))
    tensors += [_tensor(f"y{number}", dtype, ()) for number, dtype in enumerate(dtypes)]
    outputs = list(range(len(operands), len(tensors)))
    operator = table("Operator", inputs=list(range(len(operands))), outputs=outputs)
    if options:
        operator.builtinOptions = options
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
    operators, codes = [operator], [_code(kind)]
    if dtypes[0] == "complex64":
        operators.append(table("Operator", opcodeIndex=1, inputs=outputs, outputs=[len(tensors)]))
        codes.append(_code("COMPLEX_ABS"))
        tensors.append(_tensor("magnitude", "float32", ()))
    ends = {"inputs": list(map(int, feeds)), "outputs": operators[-1].outputs}
    graph = table("SubGraph", tensors=tensors, operators=operators, **ends)
    root = table("Model", version=3, operatorCodes=codes, subgraphs=[graph], buffers=buffers)
    _fill_in_shapes(root, feeds)
    return _serialized(root), feeds


def _serialized(root: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _fill_in_shapes(root: Any, feeds: dict[str, Array]) -> None:
    """Converters write the outputs' shapes, and without them XNNPACK leaves a node to LiteRT."""
    plain = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(model_content=_serialized(root), experimental_op_resolver_type=plain)
    interpreter.allocate_tensors()
    for index, array in feeds.items():
        interpreter.set_tensor(int(index), array)
    interpreter.invoke()
    for port in interpreter.get_output_details():
        root.subgraphs[0].tensors[port["index"]].shape = port["shape"].tolist()


def cases() -> Iterator[Case]:
    yield from _on_any_type(normal(*IMAGE), "")
    for dtype in _SCALES:
        each = _on_any_type(integers(2**16, *IMAGE, dtype=dtype), f" {dtype}")
        yield from (case for case in each if case.name not in _NOT_IN_LITERT)
    yield from _on_floats()
    yield from _indexing()


def _on_any_type(x: Fed, suffix: str) -> Iterator[Case]:
    other, reducer = Fed(x.array[:, ::-1].copy()), table("ReducerOptions")
    for name in ("LOGISTIC", "HARD_SWISH", "RELU6", "ABS"):
        yield node(name + suffix, x)
    for name in ("ADD", "SUB", "MUL"):
        yield node(name + suffix, x, other, options=table(f"{name.title()}Options"))
    yield from (node(name + suffix, x, other) for name in ("MAXIMUM", "SQUARED_DIFFERENCE"))
    yield node(f"PRELU{suffix}", x, x.array[0, :1, :1])
    yield node(f"GREATER{suffix}", x, other, to=["bool"])
    for name in ("MEAN", "SUM", "REDUCE_MAX"):
        yield node(name + suffix, x, [1, 2], options=reducer)
    yield node(f"SOFTMAX{suffix}", x, options=table("SoftmaxOptions", beta=1.0))
    largest = table("ArgMaxOptions", outputType=schema.TensorType.INT32)
    yield node(f"ARG_MAX{suffix}", x, [3], to=["int32"], options=largest)
    scores = Fed(x.array.reshape(16, -1))
    yield node(f"TOPK_V2{suffix}", scores, 100, to=[x.array.dtype.name, "int32"])
    pool = table("Pool2DOptions", strideW=2, strideH=2, filterWidth=3, filterHeight=3)
    yield from (node(f"{kind}_POOL_2D{suffix}", x, options=pool) for kind in ("MAX", "AVERAGE"))
    for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
        options = table(name.title().replace("_", "") + "Options", halfPixelCenters=True)
        yield node(name + suffix, x, [224, 224], options=options)
    widths = [[0, 0], [2, 2], [2, 2], [0, 0]]
    yield node(f"PAD{suffix}", x, widths)
    yield node(f"MIRROR_PAD{suffix}", x, widths, options=table("MirrorPadOptions"))
    yield node(f"CONCATENATION{suffix}", x, other, options=table("ConcatenationOptions", axis=3))
    yield node(f"TRANSPOSE{suffix}", x, [0, 3, 1, 2])
    yield node(f"DEPTH_TO_SPACE{suffix}", x, options=table("DepthToSpaceOptions", blockSize=2))
    yield node(f"SPACE_TO_BATCH_ND{suffix}", x, [2, 2], widths[1:3])


def _on_floats() -> Iterator[Case]:
    x, unit = normal(*TOKENS), fractions(*TOKENS)
    yield from (node(name, x) for name in ("SIN", "TANH", "GELU", "ELU", "LOG_SOFTMAX"))
    yield from (node(name, unit) for name in ("RSQRT", "LOG"))
    yield from (node(name, unit, x) for name in ("POW", "ATAN2", "FLOOR_DIV", "FLOOR_MOD"))
    yield node("CAST", x, to=["int32"])
    yield node("QUANTIZE", x, to=["int8"])
    yield node("DEQUANTIZE", integers(256, *TOKENS, dtype=np.int8), to=["float32"])
    yield node("L2_NORMALIZATION", x, options=table("L2NormOptions"))
    yield node("CUMSUM", x, 2, options=table("CumsumOptions"))
    yield node("RFFT2D", normal(1000, 1, 512), [1, 512], to=["complex64"])
    small, unit_steps = normal(1, 56, 56, 128), {"strideW": 1, "strideH": 1}
    plain = table("Conv2DOptions", **unit_steps)
    yield node("CONV_2D", small, weights(128, 3, 3, 128), weights(128), options=plain)
    depthwise = table("DepthwiseConv2DOptions", depthMultiplier=1, **unit_steps)
    yield node("DEPTHWISE_CONV_2D", small, weights(1, 5, 5, 128), weights(128), options=depthwise)
    doubling = table("TransposeConvOptions", strideW=2, strideH=2)
    operands = [1, 112, 112, 64], weights(64, 4, 4, 128), small
    yield node("TRANSPOSE_CONV", *operands, to=["float32"], options=doubling)
    dense = table("FullyConnectedOptions")
    yield node("FULLY_CONNECTED", x, weights(1024, 1024), weights(1024), options=dense)
    heads = normal(12, 384, 64), normal(12, 384, 64)
    yield node("BATCH_MATMUL", *heads, options=table("BatchMatMulOptions", adjY=True))
    steps = {f"stride{axis}": 1 for axis in "DHW"}
    volume, filters = normal(1, 16, 56, 56, 32), weights(3, 3, 3, 32, 32)
    yield node("CONV_3D", volume, filters, options=table("Conv3DOptions", **steps))


def _indexing() -> Iterator[Case]:
    x, rows = normal(4096, 256), integers(4096, 4096, dtype=np.int32)
    yield node("SELECT_V2", flags(4096, 256), x, 0.0, to=["float32"])
    yield node("WHERE", flags(512, 512), to=["int64"])
    yield node("SCATTER_ND", Fed(rows.array[:, None]), x, [4096, 256], to=["float32"])
    yield node("UNSORTED_SEGMENT_SUM", x, rows, 4096)
    yield node("DYNAMIC_UPDATE_SLICE", x, normal(16, 256), Fed(np.array([100, 0], np.int32)))
    yield node("REVERSE_V2", x, [1])
    hot = integers(256, 2048, dtype=np.int32), 256, 1.0, 0.0
    yield node("ONE_HOT", *hot, to=["float32"], options=table("OneHotOptions", axis=-1))
    found = Fed(boxes(8400, 1)), Fed(RANDOM.random(8400, np.float32)), 100, 0.5, 0.1
    yield node("NON_MAX_SUPPRESSION_V4", *found, to=["int32", "int32"])
    yield node("NON_MAX_SUPPRESSION_V5", *found, 0.5, to=["int32", "float32", "int32"])
