"""A quick, seeded run of what hunt.py does at length."""

import collections
import contextlib

import numpy as np
import pytest

import armnn
from armnn import ops
from support.mutation import HARMLESS, exercise, mutators_of, outcome_of
from support.tflite_cases import FAMILIES, Case
from support.tree_mutation import as_saved

FORMATS = pytest.mark.parametrize("convert", [bytes, as_saved], ids=["tflite", "saved"])


def assert_harmless(contents, mutations):
    rng, outcomes = np.random.default_rng(0), collections.Counter()
    for content in filter(None, contents):
        for mutator in mutators_of(content):
            outcomes.update(outcome_of(mutator.mutate(rng)) for _ in range(mutations))
    assert set(outcomes) == HARMLESS, outcomes


@FORMATS
def test_damaged_generated_models_run_or_are_refused(convert):
    assert_harmless((convert(bytes(Case(family, 0))) for family in FAMILIES), mutations=1)


@FORMATS
def test_damaged_real_models_run_or_are_refused(corpus, convert):
    names = "dtln_lstm_int8", "kws_dscnn_hybrid", "mnist_lstm_f32", "resnet8_cifar10_int8"
    contents = ((corpus / f"{name}.tflite").read_bytes() for name in names)
    assert_harmless(map(convert, contents), mutations=8)


@FORMATS
def test_a_truncated_file_is_refused(convert):
    content = convert(bytes(Case("conv-int8:int8:int32", 0)))
    for size in range(0, len(content) - 8, 13):  # The last bytes may be a name's end, and padding.
        assert isinstance(exercise(content[:size]), armnn.ModelFormatError), size


@pytest.mark.parametrize("kind", [*ops.UnaryKind, *ops.BinaryKind])
def test_no_elementwise_operator_accepts_a_type_that_its_kernel_fails_on(kind):
    is_unary = isinstance(kind, ops.UnaryKind)
    plain = [(name, None) for name in ("bool", "uint8", "int64", "float16")]
    scaled = [(name, armnn.Quantization(0.5, 0)) for name in ("uint8", "int16", "int32")]
    outcomes = set()
    for dtype, quantization in plain + scaled:
        network = armnn.Network()
        x = network.input("x", (3,), dtype, quantization)
        with contextlib.suppress(armnn.InvalidArgumentError):
            y = (
                network.apply(ops.Unary(kind), x)
                if is_unary
                else network.apply(ops.Binary(kind), x, x)
            )
            network.output("y", y)
            outcomes.add(outcome_of(network))
    assert {"ran"} <= outcomes <= HARMLESS
