"""Several operators together: blocks that backends fuse, control flow, state, stored weights."""

import numpy as np

from support.litert import ORDINARY
from support.tflite_builder import Type, table
from support.tflite_cases.case import BOOL, INT32, family
from support.tflite_cases.layers import FLOATS, INT8, UINT8


def convolve(case, x, scheme, depth, outputs, taps=1, stride=1):
    """With no `outputs`, it is depthwise."""
    name, weights_type, _ = scheme.split(":")
    shape, axis = ([outputs, taps, taps, depth], 0) if outputs else ([1, taps, taps, depth], 3)
    weights = case.weights(shape, weights_type, np.prod(shape) // shape[axis], axis)
    options = (
        table("Conv2DOptions") if outputs else table("DepthwiseConv2DOptions", depthMultiplier=1)
    )
    options.strideH = options.strideW = stride
    options.fusedActivationFunction = case.pick(0, 1, 3)
    inputs = x, weights, case.bias(shape[axis], x, weights)
    kind = "CONV_2D" if outputs else "DEPTHWISE_CONV_2D"
    return case.apply(kind, *inputs, to=case.type(name), options=options)


@family((FLOATS, INT8, UINT8))
def inverted_residual(case, scheme):
    name, depth = scheme.split(":")[0], case.pick(8, 12, 24)
    x = case.fed([case.between(1, 2), *case.shape(2, 2, 14), 3], name)
    x = convolve(case, x, scheme, 3, depth, taps=3, stride=2)
    y = convolve(case, x, scheme, depth, 4 * depth)
    y = convolve(case, y, scheme, 4 * depth, None, taps=3)
    y = convolve(case, y, scheme, 4 * depth, depth)
    return case.apply("ADD", x, y, to=case.type(name), options=table("AddOptions"))


@family((FLOATS, INT8, UINT8))
def branches(case, scheme):
    """Padding before a convolution, a gate, and parts that are joined and cut again."""
    name = scheme.split(":")[0]
    x = case.fed([1, *case.shape(2, 2, 9), 6], name)
    padded = case.apply("PAD", x, [[0, 0], [1, 2], [1, 0], [0, 2]])
    y = convolve(case, padded, scheme, 8, 8, taps=3, stride=case.between(1, 2))
    gate = case.apply("MEAN", y, [1, 2], options=table("ReducerOptions", keepDims=True))
    gated = case.apply("MUL", y, gate, options=table("MulOptions"))
    joined = case.apply("CONCATENATION", gated, y, options=table("ConcatenationOptions", axis=3))
    halves = case.apply(
        "SPLIT", 3, joined, to=[y.type] * 4, options=table("SplitOptions", numSplits=4)
    )
    return y, case.apply(
        "SUB", halves[0], halves[3], to=case.type(name), options=table("SubOptions")
    )


def operator_subgraph(case, kind, shape):
    subgraph = case.subgraph()
    subgraph.output(subgraph.apply(kind, subgraph.input(shape), subgraph.input(shape)))
    return subgraph.index


@family()
def branch(case):
    shape = case.shape()
    options = table("IfOptions")
    options.thenSubgraphIndex = operator_subgraph(case, "MAXIMUM", shape)
    options.elseSubgraphIndex = operator_subgraph(case, "SQUARED_DIFFERENCE", shape)
    condition = case.pick(case.fed, case.fed, case.fixed)([1], BOOL)
    inputs = condition, case.fed(shape, "float32"), case.fixed(shape, "float32")
    return case.apply("NEG", case.apply("IF", *inputs, to=Type(), options=options))


@family(("steady", "growing"))
def loop(case, flavour):
    condition, body = case.subgraph(), case.subgraph()
    count, limit, _ = (
        condition.input([], INT32),
        condition.input([], INT32),
        condition.input([None]),
    )
    condition.output(condition.apply("LESS", count, limit, to=BOOL))
    count, limit, x = body.input([], INT32), body.input([], INT32), body.input([None])
    if flavour == "steady":
        x = body.apply("SIN", x)
    else:
        x = body.apply("CONCATENATION", x, [0.5], options=table("ConcatenationOptions"))
    body.output(body.apply("ADD", count, 1, options=table("AddOptions")), limit, x)
    options = table("WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index)
    inputs = 0, case.fed([], INT32, 0, 4), case.fed([3], "float32")
    count, _, x = case.apply("WHILE", *inputs, to=[INT32, INT32, Type()], options=options)
    return count, case.apply("NEG", x)


@family()
def composite(case):
    shape = case.shape()
    options = table("StableHLOCompositeOptions", name="example.maximum", compositeAttributes=[])
    options.decompositionSubgraphIndex = operator_subgraph(case, "MAXIMUM", shape)
    inputs = case.fed(shape, "float32"), case.fed(shape, "float32")
    return case.apply("STABLEHLO_COMPOSITE", *inputs, options=options)


def handle(subgraph):
    options = table("VarHandleOptions", container="", sharedName="total")
    return subgraph.apply("VAR_HANDLE", to=Type("resource"), options=options)


@family(("direct", "in_branch", "in_loop"))
def running_total(case, place):
    shape, start = case.shape(), case.subgraph()
    start.apply("ASSIGN_VARIABLE", handle(start), case.values(shape, Type()), to=[])
    case.apply("CALL_ONCE", to=[], options=table("CallOnceOptions", initSubgraphIndex=start.index))

    def read(subgraph, variable):
        return subgraph.apply("READ_VARIABLE", variable, to=[subgraph.tensor(Type(), shape)])[0]

    def accumulate(subgraph, variable, x):
        total = subgraph.apply("ADD", read(subgraph, variable), x, options=table("AddOptions"))
        subgraph.apply("ASSIGN_VARIABLE", variable, total, to=[])

    x, variable = case.fed(shape, "float32"), handle(case)
    if place == "direct":
        accumulate(case, variable, x)
    elif place == "in_branch":
        then, otherwise = case.subgraph(), case.subgraph()
        term = then.input(shape)
        accumulate(then, handle(then), term)
        then.output(then.apply("NEG", term))
        otherwise.output(otherwise.apply("ABS", otherwise.input(shape)))
        options = table(
            "IfOptions", thenSubgraphIndex=then.index, elseSubgraphIndex=otherwise.index
        )
        x = case.apply("IF", case.fed([1], BOOL), x, to=Type(), options=options)
    else:
        condition, body = case.subgraph(), case.subgraph()
        condition.output(condition.apply("LESS", condition.input([], INT32), 3, to=BOOL))
        count = body.input([], INT32)
        accumulate(body, handle(body), case.values(shape, Type()))
        body.output(body.apply("ADD", count, 1, options=table("AddOptions")))
        options = table(
            "WhileOptions", condSubgraphIndex=condition.index, bodySubgraphIndex=body.index
        )
        case.apply("WHILE", case.fed([], INT32, 0, 3), options=options)
    return case.apply("MAXIMUM", read(case, variable), x)


@family(("float32", "float16", "int8"), ("rows", "blocks"))
def sparse_weights(case, name, layout):
    block = 1 if layout == "rows" else 4
    is_stored = case.rng.random((6, 12 // block)) < 0.5
    is_stored[0, 0] = True
    type = Type(name, 0.01) if name == "int8" else Type(name)
    sparse = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=1,
        arraySegments=table("Int32Vector", values=np.cumsum([0, *is_stored.sum(1)]).tolist()),
        arrayIndicesType=3,
        arrayIndices=table("Uint8Vector", values=np.nonzero(is_stored)[1].tolist()),
    )
    dimensions = [table("DimensionMetadata", denseSize=6), sparse]
    sparsity = table("SparsityParameters", traversalOrder=[0, 1], dimMetadata=dimensions)
    if layout == "blocks":
        dimensions.append(table("DimensionMetadata", denseSize=block))
        sparsity.traversalOrder, sparsity.blockMap = [0, 1, 2], [1]
    stored = case.values([is_stored.sum() * block], type)
    weights = case.apply("DENSIFY", case.constant(stored, type, [6, 12], sparsity=sparsity))
    if name != "float32":
        weights = case.apply("DEQUANTIZE", weights, to=Type())
    inputs = case.fed([2, 12], "float32"), weights, None
    return case.apply("FULLY_CONNECTED", *inputs, options=table("FullyConnectedOptions"))


@family()
def blockwise_weights(case):
    case.kernels = [ORDINARY]
    case.is_hybrid, options = True, table("FullyConnectedOptions", asymmetricQuantizeInputs=True)
    scales = case.fixed([8, 2], "float16", 0.01, 0.05)
    blocks = table("BlockwiseQuantization", scales=scales.index, zeroPoints=-1, blockSize=32)
    quantization = table("QuantizationParameters", detailsType=2, details=blocks)
    stored = case.rng.integers(-8, 8, (8, 64))
    weights = case.constant(stored, Type("int4"), quantization=quantization)
    return case.apply(
        "FULLY_CONNECTED", case.fed([3, 64], "float32"), weights, None, options=options
    )
