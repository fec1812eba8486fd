"""The ways in which a valid file can hold a model."""

import numpy as np
import pytest

import armnn
from support.litert import LiteRT, assert_agree
from support.loading import load
from support.tflite_builder import Model, Type, table

X = np.array([1, -2, 3], np.float32)


def two_signatures():
    model = Model()
    for key, kind, subgraph in ("negate", "NEG", model), ("absolute", "ABS", model.subgraph()):
        x = subgraph.input([3], name=f"{key}_x:0")
        subgraph.output(y := subgraph.apply(kind, x, to=subgraph.tensor(name=f"{key}_y:0")))
        model.signature(key, subgraph, {"x": x}, {"y": y})
    return bytes(model)


def test_without_a_signature_the_first_subgraph_runs_under_its_tensors_names():
    outputs = load(two_signatures()).run({"negate_x:0": X})
    assert_agree(outputs, {"negate_y:0": -X})


@pytest.mark.parametrize(("key", "expected"), [("negate", -X), ("absolute", abs(X))])
def test_a_signature_chooses_the_subgraph_and_the_names(key, expected):
    with armnn.load(two_signatures(), ["CpuRef"], signature=key) as session:
        assert_agree(session.run({"x": X}), {"y": expected})


def test_an_unknown_signature_is_answered_with_the_known_ones():
    with pytest.raises(armnn.InvalidArgumentError, match=r"no signature 'x'.*'negate', 'absolute'"):
        armnn.load(two_signatures(), signature="x")


def test_open_sizes_and_shapes_that_are_computed_from_them():
    model = Model()
    x = model.input([None, None, 4], name="x")
    shape = model.apply("SHAPE", x, to=Type("int32"), options=table("ShapeOptions", outType=2))
    first = table("StridedSliceOptions", shrinkAxisMask=1)
    batch = model.apply("STRIDED_SLICE", shape, [0], [1], [1], options=first)
    target = model.apply("PACK", batch, -1, options=table("PackOptions", valuesCount=2))
    model.output(model.apply("TANH", model.apply("RESHAPE", x, target)))
    session, litert = load(bytes(model)), LiteRT(bytes(model))
    assert session.inputs["x"].shape == (None, None, 4)
    for sizes in (1, 5), (3, 2), (1, 5):
        feeds = {"x": np.random.default_rng(0).random((*sizes, 4), np.float32)}
        assert_agree(session.run(feeds), litert.run(feeds))


def test_buffers_that_follow_the_flatbuffer(tmp_path):
    model = Model()
    model.output(model.apply("MAXIMUM", model.input([3]), X))
    model.root.buffers[1] = table("Buffer", offset=4096, size=X.nbytes)
    content = bytes(model).ljust(4096, b"\0") + X.tobytes()
    (path := tmp_path / "large.tflite").write_bytes(content)
    for source in content, path:
        assert_agree(load(source).run(-X), {"t2": abs(X)})
    with pytest.raises(armnn.ModelFormatError, match="truncated"):
        load(content[:-1])


def test_metadata_that_is_appended_as_a_zip_archive_is_ignored():
    assert_agree(load(two_signatures() + b"PK\5\6" + bytes(18)).run(X), {"negate_y:0": -X})


def test_bfloat16_constants_are_widened():
    model = Model()
    halves = model.constant((X.view(np.uint32) >> 16).astype(np.uint16))
    model.table.tensors[halves.index].type = 18
    model.output(model.apply("MAXIMUM", model.input([3]), model.apply("CAST", halves, to=Type())))
    assert_agree(load(bytes(model)).run(-X), {"t3": abs(X)})


def test_ports_that_share_a_name_or_have_none_stay_apart():
    model = Model()
    a, b, c = (model.input([3], name=name) for name in ("x", "x", ""))
    total = model.apply("ADD_N", a, b, c)
    model.output(total, total, a)
    outputs = load(bytes(model)).run({"x": X, "x_1": 2 * X, "tensor_2": 4 * X})
    assert_agree(outputs, {"t3": 7 * X, "t3_1": 7 * X, "x": X})


def test_quantisation_is_reported_at_the_ports():
    model = Model()
    x = model.input([3], Type("uint8", 0.5, 7), name="x")
    model.output(model.apply("QUANTIZE", x, to=model.tensor(Type("int8", 0.25, -3), name="y")))
    session = load(bytes(model))
    assert session.inputs["x"] == armnn.TensorInfo(
        (3,), np.dtype("uint8"), armnn.Quantization(0.5, 7)
    )
    assert session.outputs["y"] == armnn.TensorInfo(
        (3,), np.dtype("int8"), armnn.Quantization(0.25, -3)
    )
