"""The transformer composites: whole on each backend, in parts, and with open sizes."""

import math

import numpy as np
import pytest

import armnn
from armnn import UnsupportedError, ops
from armnn_cpuacc.jit import cache
from support.cpuacc.guarded import Guarded, load_on
from support.cpuacc.sketch import Sketch, assert_matches_reference
from support.loading import runtime
from support.onnx_builder import OnnxGraph, run_oracle, run_ours
from support.onnx_cases import generate


def attention_on_a_cache(n, queries=40):
    """The cache has room to spare, and that holds NaN."""
    starts = np.int32([0, 75])
    is_written = np.arange(130)[:, None] < starts[:, None, None, None] + queries
    key, value = (
        n.given(np.where(is_written, n.random.standard_normal((2, 2, 130, 16), "f"), np.nan))
        for _ in range(2)
    )
    op = ops.GroupedAttention(4, 0.3, causal=True, window=50)
    return op, n.x(2, queries, 64), key, value, n.given(starts)


def attention_with_masks(n):
    op = ops.GroupedAttention(4, 0.3, fills=(-math.inf,), zero_nans=True)
    masks = n.x(2, 1, 9, 1, dtype=np.bool_), n.x(1, 4, 9, 70)
    return op, n.x(2, 9, 64), n.x(2, 70, 16), n.x(2, 1, 70, 8), *masks


NODES = {
    "a prompt on a cache": attention_on_a_cache,
    "a token on a cache": lambda n: attention_on_a_cache(n, 1),
    "masks": attention_with_masks,
    "rotary": lambda n: (ops.RotaryEmbedding(2), n.x(2, 3, 16), n.x(2, 3, 8), n.x(2, 3, 8)),
    "pairs": lambda n: (ops.RotaryEmbedding(2, True), n.x(2, 3, 16), n.x(1, 3, 4), n.x(1, 3, 4)),
    "rms norm": lambda n: (ops.RmsNorm(0.1), n.x(2, 3, 16), n.w(16)),
}


@pytest.mark.parametrize("name", NODES)
def test_the_parts_give_what_the_whole_does(name):
    n = Sketch()
    op, *inputs = NODES[name](n)
    n.output("whole", n.apply(op, *inputs))
    n.output("parts", op.decompose(n, *inputs))
    results = armnn.load(n, ["CpuRef"]).run(n.feeds)
    assert np.isfinite(results["whole"]).all()
    np.testing.assert_allclose(results["parts"], results["whole"], atol=1e-5)


@pytest.mark.parametrize("name", list(NODES)[:3])
@pytest.mark.parametrize("backend", [name for name in runtime().backends if name != "CpuRef"])
def test_a_fast_backend_takes_attention_whole(backend, name):
    n = Sketch()
    n.output("y", n.apply(*NODES[name](n)))
    with armnn.load(n, [backend]) as session:
        assert_matches_reference(n, session.run(n.feeds))
        assert session.placement[-1].op == "GroupedAttention"


def test_causal_attention_starts_with_the_first_value():
    n = Sketch()
    value = n.x(1, 3, 4)
    n.output("y", n.apply(ops.GroupedAttention(1, 1.0, True), n.x(1, 3, 4), n.x(1, 3, 4), value))
    result = armnn.load(n, ["CpuRef"]).run(n.feeds)["y"]
    np.testing.assert_array_equal(result[0, 0], n.feeds[value.name][0, 0])


def spelt_decoder_layer():
    """Attention as Optimum exports it, on a past of open length."""
    g = OnnxGraph()
    x = g.feed(g.random([1, 1, 64]), [1, "new", 64], "x")
    seen = g.feed(np.ones((1, 1, 1, 1), bool), [1, 1, "new", "total"], "seen")

    def by_head(heads):
        y = g.Reshape(g.MatMul(x, g.random([64, heads * 16]) / 8), [0, 0, heads, 16])
        return g.Transpose(y, perm=[0, 2, 1, 3])

    def cached(name):
        past = g.feed(g.random([1, 2, 1, 16]), [1, 2, "past", 16], name)
        present = g.Unsqueeze(g.Concat(past, by_head(2), axis=2), [2])
        return g.Reshape(g.Expand(present, [1, 1, 2, 1, 1]), [1, 4, -1, 16])

    scores = g.MatMul(by_head(4), g.Transpose(cached("key"), perm=[0, 1, 3, 2]))
    weights = g.Softmax(g.Add(g.Mul(scores, 0.25), g.Where(seen, 0.0, -math.inf)))
    mixed = g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), cached("value"))
    return g, g.model(g.Reshape(g.Transpose(mixed, perm=[0, 2, 1, 3]), [0, 0, 64]))


@pytest.mark.parametrize("threads", [1, 3])
def test_one_plan_serves_prompts_tokens_and_an_empty_cache(threads, monkeypatch):
    g, model = spelt_decoder_layer()
    network = armnn.read_model(model.SerializeToString())
    session = load_on(Guarded, network, ["CpuRef"], threads=threads)
    for new, past in [(7, 0), (1, 7), (1, 0), (2, 62), (25, 40), (1, 300), (130, 1)]:
        feeds = {name: g.random([1, 2, past, 16]) for name in ("key", "value")}
        feeds |= {"x": g.random([1, new, 64]), "seen": g.random([1, 1, new, past + new], bool)}
        (result,) = session.run(feeds).values()
        np.testing.assert_allclose(result, run_oracle(model, feeds)[0], atol=2e-5)
        monkeypatch.setattr(cache, "object_files", None)
    assert len(session.plans) == 1
    assert ("GroupedAttention", "Guarded") in {(p.op, p.backend) for p in session.placement}


def test_a_gate_is_the_epilogue_of_its_product():
    model, feeds, _ = generate("gated_feed_forward", 0)
    events = []
    with armnn.load(model.SerializeToString(), ["CpuAcc"]) as session:
        session.run(feeds, on_layer=events.append)
    assert len(events) == 3


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [({"softcap": 30.0}, "softcap"), ({"smooth_softmax": 1}, "smooth softmax")],
)
def test_an_option_that_would_change_the_result_is_refused(attributes, cause):
    g = OnnxGraph()
    inputs = g.input([1, 2, 48]), "", "", "", "", np.int32([1]), np.int32(2)
    options = {"num_heads": 1, "kv_num_heads": 1, "domain": "com.microsoft", **attributes}
    with pytest.raises(UnsupportedError, match=cause):
        run_ours(g.model(g.GroupQueryAttention(*inputs, **options)), g.feeds)
