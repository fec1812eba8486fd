"""A quick, seeded run of what tests/fuzz/hunt.py does at length, and the faults that it found."""

import collections

import numpy as np
import pytest

import armnn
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


def test_a_gap_among_variadic_inputs_is_refused():
    g = OnnxGraph()
    with pytest.raises(armnn.ModelFormatError, match="lacks its input"):
        run_ours(g.model(g.Concat(g.input([2]), "", axis=0)), g.feeds)


@pytest.mark.filterwarnings("error")
def test_an_image_can_be_resized_to_nothing():
    g = OnnxGraph()
    model = g.model(g.Resize(g.input([1, 1, 2, 2]), "", [1, 1, 0.25, 1]))
    assert run_ours(model, g.feeds)[0][0].shape == (1, 1, 0, 2)
