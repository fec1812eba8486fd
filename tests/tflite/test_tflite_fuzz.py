"""A quick, seeded run of what tests/fuzz/hunt.py does at length."""

import collections

import numpy as np

import armnn
from support.mutation import Mutator, exercise
from support.tflite_cases import FAMILIES, Case


def outcomes_of(contents, mutations):
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for mutator in map(Mutator, contents):
        outcomes.update(type(exercise(mutator.mutate(rng))) for _ in range(mutations))
    return outcomes


def test_damaged_generated_models_run_or_are_refused():
    outcomes = outcomes_of((bytes(Case(family, 0)) for family in FAMILIES), mutations=3)
    assert armnn.BackendError not in outcomes
    assert min(outcomes[type(None)], outcomes[armnn.ModelFormatError]) > outcomes.total() / 10


def test_damaged_real_models_run_or_are_refused(corpus):
    names = "dtln_lstm_int8", "kws_dscnn_hybrid", "mnist_lstm_f32", "resnet8_cifar10_int8"
    outcomes = outcomes_of(((corpus / f"{n}.tflite").read_bytes() for n in names), mutations=20)
    assert armnn.BackendError not in outcomes
    assert outcomes[type(None)] and outcomes[armnn.ModelFormatError]


def test_every_truncation_is_refused_or_loses_nothing():
    case = Case("conv-int8:int8:int32", 0)
    content = bytes(case)
    for size in range(0, len(content) - 8, 7):  # The last bytes are a name's end, and padding.
        assert isinstance(exercise(content[:size]), armnn.ModelFormatError), size
