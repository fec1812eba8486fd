"""What LiteRT cannot vouch for: operators that it lacks or gets wrong, and errors at run time."""

import numpy as np
import pytest
from flatbuffers import flexbuffers

import armnn
from support.loading import load, runtime
from support.tflite_builder import Model, Type, table

INT32 = Type("int32")


def run(model, outputs, *arrays, backends=("CpuRef",)):
    model.output(*outputs)
    with load(bytes(model), backends) as session:
        return list(session.run(dict(zip(session.inputs, arrays, strict=True))).values())


@pytest.mark.parametrize(("kind", "combine"), [("AveragePool3D", np.mean), ("MaxPool3D", np.max)])
@pytest.mark.parametrize(("padding", "counts"), [("VALID", (1, 2, 3)), ("SAME", (2, 2, 3))])
def test_pooling_in_three_dimensions(kind, combine, padding, counts):
    model, x = Model(), np.random.default_rng(0).random((1, 3, 4, 3, 2), np.float32)
    entries = {"ksize": [1, 2, 2, 1, 1], "strides": [1, 2, 2, 1, 1], "padding": padding}
    (result,) = run(
        model, [model.apply(kind, model.input(x.shape), options=flexbuffers.Dumps(entries))], x
    )
    assert result.shape == (1, *counts, 2)
    for d, h, w in np.ndindex(counts):
        window = x[0, 2 * d : 2 * d + 2, 2 * h : 2 * h + 2, w]
        np.testing.assert_allclose(result[0, d, h, w], combine(window, axis=(0, 1)), rtol=1e-6)


def test_a_quotient_near_zero_is_zero():
    model, type = Model(), Type("int8", 0.03, 5)
    quotient = model.apply(
        "DIV", model.input([3], type), model.constant([127], type), to=Type("int8", 0.1)
    )
    assert run(model, [quotient], np.int8([5, 3, 127]))[0].tolist() == [0, 0, 10]


def test_a_hybrid_product_of_batches_is_close_to_the_float_one():
    rng, model = np.random.default_rng(0), Model()
    x = rng.normal(size=(2, 3, 4, 16)).astype(np.float32) * np.float32([[[[1]]], [[[50]]]])
    weights = rng.integers(-127, 128, (3, 16, 5))
    product = model.apply(
        "BATCH_MATMUL", model.input(x.shape), model.constant(weights, Type("int8", 0.01))
    )
    for ours, exact in zip(run(model, [product], x)[0], x @ (0.01 * weights), strict=True):
        np.testing.assert_allclose(ours, exact, atol=0.02 * abs(exact).max())


def test_unused_detections_are_zeros():
    model = Model()
    options = {f"{part}_scale": 1.0 for part in "yxhw"} | {
        "max_detections": 3,
        "max_classes_per_detection": 1,
        "num_classes": 2,
        "nms_score_threshold": 0.5,
        "nms_iou_threshold": 0.5,
    }
    anchors = [[1.0, 1.0, 2.0, 2.0], [1.0, 1.25, 2.0, 2.0], [9.0, 9.0, 2.0, 2.0]]
    inputs = np.zeros((1, 3, 4), np.float32), model.input([1, 3, 2]), anchors
    kind, options = "TFLite_Detection_PostProcess", flexbuffers.Dumps(options)
    outputs = model.apply(kind, *inputs, to=[Type()] * 4, options=options)
    results = run(model, outputs, np.float32([[[0, 0.75], [0.625, 0], [0.25, 0.25]]]))
    boxes = [[0, 0, 2, 2], [0] * 4, [0] * 4]
    assert [result.tolist() for result in results] == [[boxes], [[1, 0, 0]], [[0.75, 0, 0]], [1]]


@pytest.mark.parametrize("backend", runtime().backends)
@pytest.mark.parametrize("kind", ["GATHER", "GATHER_ND", "EMBEDDING_LOOKUP"])
def test_an_index_outside_the_table_is_an_error_and_the_next_run_works(backend, kind):
    model = Model()
    indices = model.input([1, 1] if kind == "GATHER_ND" else [1], INT32)
    inputs = [np.float32([[1, 2], [3, 4], [5, 6]]), indices][:: -1 if "LOOKUP" in kind else 1]
    model.output(model.apply(kind, *inputs, to=Type()))
    with load(bytes(model), dict.fromkeys([backend, "CpuRef"])) as session:
        for index in 3, -1, 2**31 - 1, -(2**31):
            with pytest.raises(armnn.InvalidArgumentError, match="out of range"):
                session.run(np.full(indices.shape, index, np.int32))
        assert session.run(np.full(indices.shape, 2, np.int32))["t2"].tolist() == [[5, 6]]


def test_a_loop_that_never_ends_is_stopped():
    model = Model()
    condition, body = model.subgraph(), model.subgraph()
    condition.output(condition.apply("EQUAL", condition.input([]), 0.0, to=Type("bool")))
    body.output(body.apply("ABS", body.input([])))
    options = table("WhileOptions", condSubgraphIndex=1, bodySubgraphIndex=2)
    model.output(model.apply("WHILE", model.input([]), options=options))
    with pytest.raises(armnn.LimitError, match="loop_trips"):
        load(bytes(model), limits=armnn.Limits(loop_trips=50)).run(np.zeros((), np.float32))


def test_complex_numbers_are_never_taken_for_the_integers_that_carry_them():
    model = Model()
    spectrum = model.apply("RFFT2D", model.input([1, 8]), [1, 8], to=Type("complex64"))
    model.output(model.apply("REAL", model.apply("ADD", spectrum, spectrum), to=Type()))
    with pytest.raises(armnn.UnsupportedError, match=r"ADD.*no kernel for complex64"):
        load(bytes(model))


@pytest.mark.parametrize(
    ("kind", "mean", "variance"),
    [("RANDOM_UNIFORM", 0.5, 1 / 12), ("RANDOM_STANDARD_NORMAL", 0, 1)],
)
def test_noise_is_fresh_in_each_run(kind, mean, variance):
    model = Model()
    model.output(model.apply(kind, [300, 400], to=Type()))
    session = load(bytes(model))
    first, second = (session.run({})["t1"] for _ in range(2))
    assert first.shape == (300, 400) and (first != second).mean() > 0.99
    assert (first.mean(), first.var()) == pytest.approx((mean, variance), abs=0.04)


def test_classes_are_drawn_as_often_as_their_logits_say():
    model, shares = Model(), np.float32([[0.1, 0.2, 0.7], [0.5, 0.49, 0.01]])
    output = model.apply("MULTINOMIAL", model.input([2, 3]), 50_000, to=INT32)
    (classes,) = run(model, [output], np.log(shares) + 3)
    np.testing.assert_allclose([np.bincount(row) / 50_000 for row in classes], shares, atol=0.02)


def test_a_seed_is_refused_rather_than_ignored():
    model = Model()
    options = table("RandomOptions", seed2=7)
    model.output(model.apply("RANDOM_UNIFORM", [3], to=Type(), options=options))
    with pytest.raises(armnn.UnsupportedError, match="seed"):
        load(bytes(model))


def test_a_large_16_bit_softmax_gives_what_its_rows_do_alone():
    network = armnn.Network()
    x = network.input("x", (None, 300), np.int16, armnn.Quantization(2e-4, 0))
    scale = armnn.Quantization(2**-15, 0)
    network.output("y", network.apply(armnn.ops.Softmax(), x, quantization=scale))
    rows = np.random.default_rng(0).integers(-(2**15), 2**15, (220, 300), np.int16)
    with armnn.load(network, ["CpuRef"]) as session:
        np.testing.assert_array_equal(session.run(rows)["y"][:9], session.run(rows[:9])["y"])
