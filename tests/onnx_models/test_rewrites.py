"""Every rewrite keeps a model's meaning, also on NaN, infinities and the lowest float.

The reference is CpuRef with no rewrite at all. `ARMNN_CASES=all` takes more seeds.
"""

import os

import numpy as np
import pytest

from armnn._plan import planner
from armnn.graph import Rewriter
from armnn_gpuacc.device import Device
from support.loading import optimize, runtime
from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours
from support.onnx_cases import FUSIONS, generate

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
LOWEST = np.finfo(np.float32).min
# docs/numerics.md allows sums and products to be regrouped, which moves the point at which they
# overflow. So these families get a float that is far from it in place of the lowest.
REGROUPED = """gated_feed_forward image_network layout_network masked_attention
    merged_head_attention mobile_block spelt_attention spelt_layer_norm standard_attention"""
OTHERS = "spelt_activation spelt_arithmetic spelt_rms_norm spelt_rotary spelt_softmax"
FAMILIES = {
    **dict.fromkeys([*REGROUPED.split(), *FUSIONS], -1e15),
    **dict.fromkeys([*OTHERS.split(), "halves", "qdq_block"], LOWEST),
}
# Each new kernel costs a compile, so by default the fast backends get few models.
FAST_SEEDS = {"spelt_attention": (0, 1)}


def seeds(backend, family):
    if backend == "CpuRef":
        return range(60 if THOROUGH else 1 if family in FUSIONS else 12)
    return range(6) if THOROUGH else FAST_SEEDS.get(family, (0,))


def spoilt(feeds, lowest, random):
    """The inputs as they are, and then with some rubbish in each float one."""
    yield feeds
    for name in (name for name, x in feeds.items() if x.dtype == np.float32):
        for rubbish in (np.nan, np.inf, -np.inf, lowest):
            x = feeds[name].copy()
            x.flat[random.integers(x.size, size=random.integers(1, 4))] = rubbish
            yield {**feeds, name: x}


def planned(model, backend, family):
    with pytest.MonkeyPatch.context() as patch:
        if family in ("first_layer", "separable"):  # Only a GPU rewrites these layers.
            patch.setattr(Device, "is_gpu", True)
        return optimize(model.SerializeToString(), list(dict.fromkeys([backend, "CpuRef"])))


def run_all(optimized, runs):
    with runtime().load_network(optimized) as session:
        return [y for feeds in runs for y in session.run(feeds).values()]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("backend", runtime().backends)
def test_rewritten_model_gives_the_same(backend, family, monkeypatch):
    for seed in seeds(backend, family):
        model, feeds, _ = generate(family, seed)
        runs = list(spoilt(feeds, FAMILIES[family], np.random.default_rng(seed)))
        results = run_all(planned(model, backend, family), runs)
        with monkeypatch.context() as patch:
            patch.setattr(planner, "simplify", lambda graph, evaluator: graph)
            unrewritten = run_all(planned(model, "CpuRef", family), runs)
        for ours, expected in zip(results, unrewritten, strict=True):
            if (backend, family) == ("CpuAcc", "spelt_activation"):  # GELU of -infinity is 0 there.
                expected = np.where(np.isnan(expected) & (np.abs(ours) < 1e-6), 0, expected)
            largest = float(np.abs(expected[np.isfinite(expected)]).max(initial=0))
            np.testing.assert_allclose(ours, expected, 0, 1e-4 * largest + 1e-6, err_msg=f"{seed=}")


@pytest.mark.parametrize("backend", runtime().backends)
def test_those_models_meet_every_rule(backend, monkeypatch):
    offered, taken, sweep = set(), set(), Rewriter.sweep

    def watched(rule):
        function = getattr(rule, "func", rule)
        name = f"{function.__module__}.{getattr(function, '__name__', type(function).__name__)}"
        if name.startswith("armnn." if backend == "CpuRef" else f"armnn_{backend.lower()}."):
            offered.add(name)

        def apply(node, rewriter):
            if (results := rule(node, rewriter)) is not None:
                taken.add(name)
            return results

        return apply

    monkeypatch.setattr(Rewriter, "sweep", lambda self, rules: sweep(self, [*map(watched, rules)]))
    for family in FAMILIES:
        for seed in seeds(backend, family)[:6]:
            planned(generate(family, seed)[0], backend, family)
    assert offered
    assert not offered - taken, f"support/onnx_cases/fusions.py needs a model for {offered - taken}"


@pytest.mark.parametrize("rubbish", [np.nan, np.inf, -np.inf, LOWEST])
@pytest.mark.parametrize("fill", [LOWEST, np.float32(-np.inf)])
@pytest.mark.parametrize("backend", runtime().backends)
def test_left_padding_may_hold_anything(backend, fill, rubbish):
    """Its own rows are wholly masked: the mean of the values, or 0 by the NaN guard."""
    g, real = OnnxGraph(), np.arange(5) >= 2
    keys = np.where(real, g.random([1, 2, 8, 5]), rubbish).astype(np.float32)
    scores = g.Mul(g.MatMul(g.input([1, 2, 5, 8]), g.feed(keys)), 0.25)
    scores = g.Where(g.feed(real), g.Where(np.tri(5, dtype=bool), scores, fill), fill)
    weights = g.Softmax(scores)
    model = g.model(g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), g.input([1, 2, 5, 8])))
    results, placement = run_ours(model, g.feeds, list(dict.fromkeys([backend, "CpuRef"])))
    assert ("GroupedAttention", backend) in {(each.op, each.backend) for each in placement}
    assert np.isfinite(results[0]).all()
    assert_close(results, run_oracle(model, g.feeds))
