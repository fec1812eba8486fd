"""Faults that users have met in other runtimes, with answers worked out by hand."""

import numpy as np
import pytest

import armnn
import armnn_tflite
from support.litert import LiteRT, assert_agree
from support.loading import load, runtime
from support.tflite_builder import Model, Type, table

BOOL = Type("bool")
ONE_STEP = {"strideH": 1, "strideW": 1}


@pytest.fixture(params=runtime().backends)
def backend(request):
    return request.param


def run(model, output, backend, *arrays):
    model.output(output)
    with load(bytes(model), dict.fromkeys([backend, "CpuRef"])) as session:
        (result,) = session.run(dict(zip(session.inputs, arrays, strict=True))).values()
    return result


def counting(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def resize(model, **corners):
    options = table("ResizeBilinearOptions", **corners)
    return model.apply("RESIZE_BILINEAR", model.input([1, 2, 2, 1]), [4, 4], options=options)


def test_resize_with_aligned_corners_does_not_shift_the_picture(backend):
    """U1."""
    model = Model()
    result = run(model, resize(model, alignCorners=True), backend, 3 * counting(1, 2, 2, 1))
    rows = [[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7], [6, 7, 8, 9]]
    np.testing.assert_allclose(result[0, ..., 0], rows, atol=1e-5)


@pytest.mark.parametrize("centres", [False, True])
def test_the_other_corner_modes_match_litert(backend, centres):
    """U1."""
    model, x = Model(), 3 * counting(1, 2, 2, 1)
    result = run(model, resize(model, halfPixelCenters=centres), backend, x)
    (expected,) = LiteRT(bytes(model)).run({"t0": x}).values()
    np.testing.assert_allclose(result, expected, atol=1e-5)


def test_a_slice_size_of_minus_one_takes_the_rest(backend):
    """U2."""
    model = Model()
    part = model.apply("SLICE", model.input([2, 3, 4]), [0, 1, 2], [-1, -1, 1])
    assert run(model, part, backend, counting(2, 3, 4)).tolist() == [[[6], [10]], [[18], [22]]]


def test_half_precision_weights_count_as_constants(backend):
    """U3."""
    rng = np.random.default_rng(0)
    x, weights = counting(1, 5, 5, 3), rng.normal(size=(4, 3, 3, 3)).astype(np.float16)
    results = []
    for is_half in True, False:
        model = Model()
        kernel = model.constant(weights if is_half else weights.astype(np.float32))
        kernel = model.apply("DEQUANTIZE", kernel, to=Type()) if is_half else kernel
        inputs = model.input(x.shape), kernel, [0.0] * 4
        model.output(model.apply("CONV_2D", *inputs, options=table("Conv2DOptions", **ONE_STEP)))
        with load(bytes(model), [backend]) as session:
            results += session.run(x).values()
            assert [(each.op, each.backend) for each in session.placement] == [("Conv2d", backend)]
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("kind", "middle", "options"),
    [
        ("FULLY_CONNECTED", (), table("FullyConnectedOptions")),
        ("CONV_2D", (1, 1), table("Conv2DOptions", **ONE_STEP)),
    ],
)
def test_hybrid_weights_use_every_scale(backend, kind, middle, options):
    """U4."""
    model, x = Model(), np.ones((1, *middle, 4), np.float32)
    weights = model.constant(np.ones((3, *middle, 4)), Type("int8", [0.5, 1, 2]))
    output = model.apply(kind, model.input(x.shape), weights, [0.0] * 3, options=options)
    np.testing.assert_allclose(run(model, output, backend, x).ravel(), [2, 4, 8], rtol=1e-5)


def test_a_comparison_broadcasts_operands_of_different_rank(backend):
    """U5."""
    model = Model()
    output = model.apply("GREATER", model.input([1, 2, 2, 3]), [4.0, 0.0, 10.0], to=BOOL)
    result = run(model, output, backend, counting(1, 2, 2, 3))
    assert result.dtype == bool
    assert result.ravel().tolist() == [0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1, 1]


@pytest.mark.parametrize("constant", [[4.0, 1.0, 10.0], 2.0])
@pytest.mark.parametrize("order", [1, -1], ids=["right", "left"])
def test_arithmetic_broadcasts_a_constant_on_either_side(backend, constant, order):
    """U5."""
    model, x = Model(), counting(1, 2, 2, 3)
    output = model.apply("SUB", *[model.input(x.shape), constant][::order])
    np.testing.assert_array_equal(run(model, output, backend, x), order * (x - constant))


def test_backends_agree_on_every_layer_of_a_quantised_prelu(backend):
    """U7."""
    rng, model = np.random.default_rng(0), Model()

    def uint8(scale, zero_point=128):
        return Type("uint8", scale, zero_point)

    def weights(shape, type):
        return model.constant(rng.integers(0, 256, shape), type)

    x, bias = model.input([1, 6, 6, 3], uint8(0.02)), model.constant([50] * 8, Type("int32", 1e-4))
    options = table("Conv2DOptions", **ONE_STEP)
    inputs = x, weights([8, 3, 3, 3], uint8(0.005, 120)), bias
    y = model.apply("CONV_2D", *inputs, to=uint8(0.05), options=options)
    above = model.apply("RELU", y, to=uint8(0.025, 0))
    # LiteRT has no NEG for uint8, so converters leave it in floats.
    negated = model.apply("NEG", model.apply("DEQUANTIZE", y, to=Type()))
    below = model.apply("RELU", model.apply("QUANTIZE", negated, to=y.type), to=above.type)
    leak = model.apply("MUL", below, weights([8], uint8(0.002, 255)), to=uint8(0.013, 255))
    model.output(y, above, below, leak, model.apply("ADD", above, leak, to=uint8(0.04, 85)))
    feeds = {"t0": rng.integers(0, 256, x.shape, np.uint8)}
    with load(bytes(model), dict.fromkeys([backend, "CpuRef"])) as session:
        assert_agree(session.run(feeds), LiteRT(bytes(model)).run(feeds))


@pytest.mark.parametrize("type", [Type("uint8", 0.5, 100), Type("int8", 0.5, -28)], ids=str)
def test_a_quantised_negation_negates_the_real_value(backend, type):
    """U7."""
    model = Model()
    output = model.apply("NEG", model.input([3], type), to=type._replace(scale=0.25))
    x = (np.array([-4, 0, 10]) + type.zero_point).astype(type.name)
    assert (run(model, output, backend, x) - np.int64(type.zero_point)).tolist() == [8, 0, -20]


def test_one_error_names_every_unknown_operator_and_where_it_is():
    """U8."""
    model = Model()
    first = model.apply("FancyNorm", model.input([4]), to=model.tensor(name="encoder/norm"))
    second = model.apply("OddPool", model.apply("RELU", first), to=model.tensor(name="head/pool"))
    model.output(second)
    with pytest.raises(armnn.UnsupportedError) as caught:
        armnn.load(bytes(model))
    for word in "FancyNorm", "encoder/norm", "OddPool", "head/pool":
        assert word in str(caught.value)


def test_what_is_supported_can_be_looked_up():
    """U8."""
    names = armnn_tflite.supported_operators()
    assert {"CONV_2D", "WHILE", "TFLite_Detection_PostProcess"} <= set(names)
    assert "HASHTABLE" not in names
