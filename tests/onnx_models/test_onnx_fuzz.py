"""A quick, seeded run of what tests/fuzz/hunt.py does at length, and the faults that it found."""

import collections

import numpy as np

from support.mutation import HARMLESS, mutators_of, outcome_of
from support.onnx_builder import OnnxGraph, run_ours
from support.onnx_cases import FAMILIES, generate


def test_damaged_models_run_or_are_refused():
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for family in FAMILIES:
        for mutator in mutators_of(generate(family, 0)[0].SerializeToString()):
            outcomes.update(outcome_of(mutator.mutate(rng)) for _ in range(4))
    assert set(outcomes) == HARMLESS, outcomes


def test_window_far_wider_than_its_image_costs_no_more_than_the_image():
    g = OnnxGraph()
    x = g.feed(np.float32([[[1, 2, 6]]]))
    model = g.model(g.AveragePool(x, kernel_shape=[2**31], auto_pad="SAME_UPPER"))
    assert run_ours(model, g.feeds)[0][0].tolist() == [[[3, 3, 3]]]
