"""Models whose sizes change from run to run: the values, and how many plans they take."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser

import armnn
from support.loading import load
from support.onnx_builder import assert_close, run_oracle

RANDOM = np.random.default_rng(0)
FAST = ["CpuAcc", "CpuRef"]
LENGTHS = (7, 1, 2, 8, 30)


def noise(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def parse(text, **constants):
    model = parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> model {text}')
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return onnx.ModelProto.SerializeToString(model)


def plans_for(model, all_feeds, backends=("CpuRef",)):
    """Why each plan was made, once every run has been checked against ONNX Runtime."""
    with load(model, backends) as session:
        for feeds in all_feeds:
            assert_close(list(session.run(feeds).values()), run_oracle(model, feeds))
        return [plan.reason for plan in session.plans]


SHAPE_ARITHMETIC = {
    "a causal mask": """
        n = Size(x) r = Range(zero, n, one) rows = Unsqueeze(r, ones)
        seen = LessOrEqual(r, rows) y = Where(seen, x, half)""",
    "a triangle": """
        s = Shape(x) square = Concat <axis = 0> (s, s) all = Expand(x, square) y = Trilu(all)""",
    "a range of floats": """
        n = Size(x) f = Cast <to = 1> (n) r = Range(half, f, half) y = Sin(r)""",
    "a size halved as a float": """
        s = Shape(x) f = Cast <to = 1> (s) h = Mul(f, half) c = Ceil(h) end = Cast <to = 7> (c)
        y = Slice(x, zeros, end)""",
    "a size divided as a float": """
        s = Shape(x) f = Cast <to = 1> (s) h = Div(f, three) after = Cast <to = 7> (h)
        pads = Concat <axis = 0> (ones, after) y = Pad(x, pads)""",
    "a tile": "s = Shape(x) y = Tile(x, s)",
    "all but the first": "y = Slice(x, ones, far)",
    "the first three": "y = Slice(x, zeros, threes)",
    "the larger half": "s = Shape(x) t = Add(s, ones) k = Div(t, twos) y, i = TopK(x, k)",
}


@pytest.mark.parametrize("body", SHAPE_ARITHMETIC.values(), ids=SHAPE_ARITHMETIC)
def test_what_is_computed_from_a_shape_takes_one_plan(body):
    integers = {"zero": 0, "one": 1, "zeros": [0], "ones": [1], "twos": [2], "threes": [3]}
    reals = {"half": np.float32(0.5), "three": np.float32(3)}
    model = parse(f"(float[N] x) => (float[] y) {{ {body} }}", far=[2**63 - 1], **integers, **reals)
    assert len(plans_for(model, ({"x": noise(n)} for n in LENGTHS))) == 1


def test_a_float_that_rounds_is_not_taken_for_a_fraction():
    """In float32, 41 * (1 / 41) is below 1."""
    body = """s = Shape(x) f = Cast <to = 1> (s) inverse = Div(unit, f) p = Mul(f, inverse)
        count = Cast <to = 7> (p) y = ConstantOfShape(count)"""
    model = parse(f"(float[N] x) => (float[] y) {{ {body} }}", unit=np.float32(1))
    with load(model) as session:
        assert [session.run(noise(n))["y"].size for n in (40, 41, 42)] == [1, 0, 1]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("scale", [0.5, 2, 3, 1 / 3, 0.7])
def test_a_picture_of_any_size_is_resized_by_one_plan(mode, scale):
    text = f'(float[1,2,H,W] x) => (float[] y) {{ y = Resize <mode = "{mode}"> (x, , scales) }}'
    model = parse(text, scales=np.float32([1, 1, scale, scale]))
    sizes = (6, 8), (9, 5), (4, 13)
    assert len(plans_for(model, ({"x": noise(1, 2, *size)} for size in sizes))) == 1


@pytest.mark.parametrize("scale", [1 / 3, 0.7, 0.9, 1 / 41, 1 / 300, 1.3, 2.7182817])
def test_a_scaled_length_is_rounded_as_float32_rounds_it(scale):
    text = "(float[N] x) => (float[] y) { y = Resize(x, , scales) }"
    lengths = [*range(1, 31), *range(40, 700, 10), 41, 82, 299, 123_450]
    with load(parse(text, scales=np.float32([scale]))) as session:
        sizes = [session.run(noise(n))["y"].size for n in lengths]
        assert len(session.plans) <= 2  # An empty result has its own.
    assert sizes == [int(np.float32(scale) * np.float32(n)) for n in lengths]


def test_an_empty_cache_needs_no_plan_of_its_own():
    body = "y = Concat <axis = 1> (past, new) s = Shape(y) z = Reshape(y, s)"
    model = parse(f"(float[2,P,4] past, float[2,N,4] new) => (float[] z) {{ {body} }}")
    sizes = (0, 5), (5, 1), (1, 1), (0, 1)
    feeds = ({"past": noise(2, past, 4), "new": noise(2, new, 4)} for past, new in sizes)
    assert len(plans_for(model, feeds)) == 1


@pytest.mark.parametrize(
    "body", ["y = Conv <pads = [1, 1, 1, 1]> (x, w)", "z = Relu(x) y = Slice(z, zeros, threes)"]
)
def test_an_empty_batch_leaves_the_other_sizes_open(body):
    text = f"(float[B,4,H,8] x) => (float[] y) {{ {body} }}"
    model = parse(text, w=noise(4, 4, 3, 3), zeros=[0], threes=[3])
    with load(model, FAST) as session:
        assert [session.run(noise(0, 4, h, 8))["y"].shape[2] for h in (8, 9, 20)] == [8, 9, 20]
        assert len(session.plans) == 1


def test_a_plan_names_the_value_that_it_was_made_for():
    model = parse("(float[4] x, float[1] scale) => (float[] y) { y = Resize(x, , scale) }")
    feeds = ({"x": noise(4), "scale": np.float32([scale])} for scale in (2, 3))
    assert plans_for(model, feeds)[-1].startswith("'scale' has a new value")


def test_a_position_is_data():
    text = "(int64[1] at) => (float[] y) { to = Add(at, one) y = Slice(table, at, to) }"
    model = parse(text, one=[1], table=noise(20, 3))
    first = plans_for(model, [{"at": np.int64([4])}])
    assert plans_for(model, ({"at": np.int64([at])} for at in (4, 0, 19, 7))) == first


def test_a_count_of_detections_is_data():
    body = "k = Greater(s, half) kept = Compress <axis = 0> (c, k) y = Sigmoid(kept)"
    model = parse(f"(float[9] s, float[9,4] c) => (float[] y) {{ {body} }}", half=np.float32(0.5))
    feeds = ({"s": np.float32(np.arange(9) < n), "c": noise(9, 4)} for n in (3, 0, 1, 9))
    assert len(plans_for(model, feeds)) == 2


def test_a_loop_that_slices_at_its_counter_is_planned_once():
    text = """(float[N,3] x) => (float[] y) {
        s = Shape(x) n = Gather(s, zero)
        y = Loop (n, , start) <body = step (int64 i, bool go, float[1,3] sum)
            => (bool on, float[1,3] more) {
            at = Unsqueeze(i, zeros) to = Add(at, ones) row = Slice(x, at, to)
            more = Add(sum, row) on = Identity(go)
        }>
    }"""
    model = parse(text, zero=0, zeros=[0], ones=[1], start=noise(1, 3))
    first = plans_for(model, [{"x": noise(2, 3)}])
    assert plans_for(model, ({"x": noise(n, 3)} for n in (2, 40, 9))) == first


def test_dimensions_keep_their_names():
    model = parse("(float[batch,3,?] x) => (float[batch,3,frames] y) { y = Relu(x) }")
    with armnn.load(model, ["CpuRef"]) as session:
        assert session.inputs["x"].dimension_names == ("batch", "", "")
        assert session.outputs["y"].dimension_names == ("batch", "", "frames")


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_a_gru_of_any_length_takes_one_plan(backend):
    node = 'y = GRU <hidden_size = 8, direction = "bidirectional"> (x, w, r)'
    weights = {"w": noise(2, 24, 4) / 3, "r": noise(2, 24, 8) / 3}
    model = parse(f"(float[T,1,4] x) => (float[] y) {{ {node} }}", **weights)
    feeds = ({"x": noise(length, 1, 4)} for length in (30, 2, 10_000))
    assert plans_for(model, feeds, [backend]) == plans_for(
        model, [{"x": noise(30, 1, 4)}], [backend]
    )


def test_integer_sums_stay_exact_where_a_fast_convolution_would_round():
    text = "(uint8[1,16,H,W] x) => (int32[] y) { y = ConvInteger(x, w) }"
    model = parse(text, w=RANDOM.integers(0, 256, (16, 16, 3, 3), np.uint8))
    feeds = {"x": RANDOM.integers(0, 256, (1, 16, 20, 20), np.uint8)}
    with load(model, FAST) as session:
        np.testing.assert_array_equal(session.run(feeds)["y"], run_oracle(model, feeds)[0])


def test_a_kernel_may_be_compiled_for_an_open_number_of_channels():
    text = "(float[1,C,6,6] x) => (float[] y) { y = MaxPool <kernel_shape = [2, 2]> (x) }"
    model = parse(text)
    reasons = plans_for(model, ({"x": noise(1, count, 6, 6)} for count in (2, 4)), FAST)
    assert not any("failed" in reason for reason in reasons)


def test_weights_that_are_an_input_may_have_fewer_filters_than_fill_a_vector():
    model = parse("(float[1,2,5,5] x, float[N,2,2,2] w) => (float[] y) { y = Conv(x, w) }")
    feeds = ({"x": noise(1, 2, 5, 5), "w": noise(count, 2, 2, 2)} for count in (3, 1, 17))
    plans_for(model, feeds, FAST)
