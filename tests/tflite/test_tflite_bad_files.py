"""Damaged, hostile and foreign files are refused when they are loaded, with the cause."""

import sys

import numpy as np
import pytest

import armnn
from support.loading import load
from support.tflite_builder import Model, Type, table
from support.tflite_cases import Case


def convolution():
    """Its tensors are the input, the weights, the bias and the output."""
    model, scales = Model(), [0.1, 0.2]
    weights_type, options = Type("int8", scales), table("Conv2DOptions", strideH=1, strideW=1)
    x = model.input([1, 4, 4, 3], Type("int8", 0.1))
    weights = model.constant(np.ones((2, 3, 3, 3)), weights_type)
    model.output(model.apply("CONV_2D", x, weights, [0, 0], options=options))
    return model


def damaged(model, path, value):
    """Set a field, named from the first subgraph on, or from `root`."""
    *steps, field = path.split(".")
    target = model if steps[:1] == ["root"] else model.table
    for step in steps:
        target = target[int(step)] if step.isdigit() else getattr(target, step)
    assert hasattr(target, field)
    setattr(target, field, value)
    return bytes(model)


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("root.version", 4, "schema version is 4"),
        ("root.subgraphs", [], "no subgraph number 0"),
        ("inputs", [9], "no tensor number 9"),
        ("outputs", [-1], "no tensor number -1"),
        ("inputs", [], "read before anything writes it"),
        ("operators.0.opcodeIndex", 7, "no operator code number 7"),
        ("operators.0.inputs", [0, 1, -2], "no tensor number -2"),
        ("operators.0.inputs", [0], "weights"),
        ("operators.0.inputs", [0, -1, 2], "weights"),
        ("operators.0.inputs", [3, 1, 2], "read before anything writes it"),
        ("operators.0.builtinOptions.strideH", 0, "start at 1"),
        ("operators.0.builtinOptions.dilationWFactor", -1, "start at 1"),
        ("operators.0.builtinOptions.padding", 5, "neither SAME nor VALID"),
        ("tensors.0.shape", [1, 4, 4, 2], "expect 3 input channels"),
        ("tensors.0.shape", [1, -4, 4, 3], "negative"),
        ("tensors.0.quantization.scale", [np.nan], "finite"),
        ("tensors.0.quantization.zeroPoint", [300], "outside the range of int8"),
        ("tensors.1.buffer", 9, "no buffer number 9"),
        ("tensors.1.shape", [2, 3, 3, 4], "needs 72 bytes, and its buffer has 54"),
        ("tensors.1.quantization.quantizedDimension", 1, "scales do not fit"),
        ("tensors.2.shape", [], "bytes"),
    ],
)
def test_damage_is_named(path, value, cause):
    with pytest.raises(armnn.ModelFormatError, match=cause):
        load(damaged(convolution(), path, value))


def test_the_undamaged_model_runs():
    x = np.ones((1, 4, 4, 3), np.int8)
    assert load(bytes(convolution())).run(x)["t3"][0, 1, 1].tolist() == [3, 6]


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("tensors.0.type", 5, "string"),
        ("tensors.3.type", 8, "complex64"),
        ("tensors.1.externalBuffer", 1, "another file"),
        ("root.operatorCodes.0.builtinCode", 900, "BUILTIN_900"),
        ("operators.0.builtinOptions.fusedActivationFunction", 5, "activation number 5"),
    ],
)
def test_what_is_valid_but_unsupported_is_named(path, value, cause):
    with pytest.raises(armnn.UnsupportedError, match=cause):
        load(damaged(convolution(), path, value))


@pytest.mark.parametrize(
    ("kind", "advice"),
    [
        ("edgetpu-custom-op", r"compiled for an Edge TPU.*file that it was compiled from"),
        ("ethos-u", "compiled for an Ethos-U"),
        ("FlexErf", "convert without SELECT_TF_OPS"),
    ],
)
def test_a_model_for_another_runtime_says_so(kind, advice):
    model = Model()
    model.output(model.apply(kind, model.input([4]), options=b"\1\2\3"))
    with pytest.raises(armnn.UnsupportedError, match=advice):
        load(bytes(model))


def test_sparse_indices_are_checked():
    path = "tensors.0.sparsity.dimMetadata.1.arrayIndices.values"
    case = Case("sparse_weights-float32-rows", 0)
    count = len(case.table.tensors[0].sparsity.dimMetadata[1].arrayIndices.values)
    with pytest.raises(armnn.ModelFormatError, match="sparse indices"):
        load(damaged(case, path, [12] * count))


def nested(depth, calls, recursive=False):
    """Each subgraph runs the next one `calls` times."""
    model = Model()
    for subgraph in [model, *(model.subgraph() for _ in range(depth))]:
        x, is_last = subgraph.input([1]), subgraph.index == depth
        callee = 0 if is_last else subgraph.index + 1
        options = table("StableHLOCompositeOptions", decompositionSubgraphIndex=callee)
        for _ in range(calls if recursive or not is_last else 0):
            x = subgraph.apply("STABLEHLO_COMPOSITE", x, options=options)
        subgraph.output(subgraph.apply("NEG", x))
    return bytes(model)


def test_a_subgraph_that_calls_itself_is_refused():
    with pytest.raises(armnn.ModelFormatError, match="calls itself"):
        load(nested(2, 1, recursive=True))


def test_limits_refuse_quickly_and_can_be_raised():
    with pytest.raises(armnn.LimitError, match="nesting"):
        load(nested(40, 1))
    assert (
        load(nested(40, 1), limits=armnn.Limits(nesting=50)).run(np.float32([2])).popitem()[1] == -2
    )
    with pytest.raises(armnn.LimitError, match="nodes"):
        load(nested(30, 2), limits=armnn.Limits(nodes=2000))
    with pytest.raises(armnn.LimitError, match="tensor_bytes"):
        load(damaged(convolution(), "tensors.0.shape", [1, 2**20, 2**20, 3]))


def calls_to_load(nodes):
    """A count of work that, unlike a time, is the same on every machine."""
    model, calls = Model(), 0
    x = model.input([4], name="x")
    for _ in range(nodes // 2):
        x = model.apply("ADD", model.apply("TANH", x), [1.0] * 4)
        model.output(x)
        model.table.tensors[x.index].name = "the same name"
    content = bytes(model)

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        load(content)
    finally:
        sys.setprofile(None)
    return calls


def test_the_work_of_loading_grows_linearly_with_the_nodes():
    calls_to_load(2)
    assert calls_to_load(400) < 4.3 * calls_to_load(100)
