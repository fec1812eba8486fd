"""Lists of tensors and optional values inside a graph."""

import numpy as np
import onnx
import pytest

import armnn
from support.onnx_builder import assert_close, run_oracle, run_ours

X = np.arange(15, dtype=np.float32).reshape(5, 3)
GROW = """e = SequenceEmpty()
    l = Loop <body = b (int64 i, bool c, seq(float[]) s) => (bool d, seq(float[]) t) {
        d = Identity(c) h = Cast <to = 1> (i) r = Mul(x, h)
        t = SequenceInsert(s, r) }> (n, "", e)"""
GRAPHS = {
    "appended": """m = Neg(x) e = SequenceEmpty()
        s = SequenceInsert(e, x) t = SequenceInsert(s, m)
        a = SequenceAt(t, last) y = ConcatFromSequence <axis = -1, new_axis = 1> (t) z = Neg(a)""",
    "edited": """s = SplitToSequence(x, two) t = SequenceInsert(s, x, last) u = SequenceErase(t, n)
        v = SequenceErase(s) y = ConcatFromSequence <axis = 0> (u) z = SequenceLength(v)""",
    "appended to twice": """s = SplitToSequence <axis = 1> (x) m = Neg(x)
        t = SequenceInsert(s, x) u = SequenceInsert(s, m) y = SequenceAt(t, last)
        z = ConcatFromSequence <axis = 1> (u)""",
    "grown in a loop": f"{GROW} y = ConcatFromSequence <axis = 0> (l) z = SequenceAt(l, last)",
    "read in a loop": """s = SplitToSequence <keepdims = 0> (x) z = SequenceLength(s)
        y = Loop <body = b (int64 i, bool c) => (bool d, float[3] r) {
            d = Identity(c) a = SequenceAt(s, i) r = Neg(a) }> (n, "")""",
    "through a branch": """c = Less(n, two) s = SequenceConstruct(x) l = If <
        then_branch = a () => (seq(float[]) p) { p = Identity(s) },
        else_branch = b () => (seq(float[]) q) { m = Neg(x) q = SequenceInsert(s, m) }> (c)
        y = ConcatFromSequence <axis = 0> (l) z = SequenceLength(l)""",
    "mapped": """s = SplitToSequence(x, two) h = Cast <to = 1> (n)
        l, m = SequenceMap <body = b (float[?,3] a, float k) => (float[?,3] p, int64[2] q) {
            p = Mul(a, k) q = Shape(a) }> (s, h)
        y = ConcatFromSequence <axis = 0> (l) z = ConcatFromSequence <axis = 0> (m)""",
    "optional": """c = Less(n, two) o = If <
        then_branch = a () => (optional(float[5,3]) p) {
            p = Optional <type: type_proto = float[5,3]> () },
        else_branch = b () => (optional(float[5,3]) q) { q = Optional(x) }> (c)
        z = OptionalHasElement(o) w = Optional(x) y = OptionalGetElement(w)""",
}


def model(body):
    return onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["" : 18]>
        g (float[5,3] x, int64 n) => (y, z) <int64 last = {{-1}}, int64 two = {{2}}>
        {{ {body} }}""")


def load(body, backends=("CpuRef",), **options):
    return armnn.load(model(body).SerializeToString(), list(backends), **options)


@pytest.mark.parametrize("name", GRAPHS)
def test_it_matches_onnx_runtime(name):
    with load(GRAPHS[name]) as session:
        for count in (1, 3, 1):
            feeds = {"x": X, "n": np.array(count)}
            assert_close(list(session.run(feeds).values()), run_oracle(model(GRAPHS[name]), feeds))


def test_a_growing_list_needs_no_more_plans_than_a_short_one():
    with load(GRAPHS["grown in a loop"], ["CpuAcc", "CpuRef"]) as session:
        session.run({"x": X, "n": 2})
        plans = len(session.plans)
        np.testing.assert_array_equal(session.run({"x": X, "n": 300})["z"], 299 * X)
        assert len(session.plans) <= plans + 2  # For what is made of it at the end.


def test_a_list_of_known_items_stays_inside_the_plan():
    assert load(GRAPHS["appended"]).outputs["y"].shape == (5, 3, 2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{GROW} y = SequenceAt(l, n) z = Neg(x)", "position 2 is outside a list of 2"),
        (f"{GROW} y = Identity(l) z = Neg(x)", "'y' is a list of tensors"),
        (f"{GROW} y = Not(l) z = Neg(x)", "got a list of tensors"),
        ("y = SequenceLength(x) z = Neg(x)", "it takes a list"),
    ],
)
def test_a_misused_list_is_named(body, message):
    with pytest.raises(armnn.ArmnnError, match=message):
        run_ours(model(body), {"x": X, "n": 2})


def test_a_list_is_held_to_the_limit_on_bytes():
    with pytest.raises(armnn.LimitError, match="a list of tensors"):
        load(GRAPHS["grown in a loop"], limits={"tensor_bytes": 600}).run({"x": X, "n": 11})


def test_saving_a_list_is_refused(tmp_path):
    network = armnn.read_model(model(GRAPHS["edited"]).SerializeToString())
    with pytest.raises(armnn.UnsupportedError, match="SplitToSequence"):
        armnn.save_network(network, tmp_path / "model.armnn")
