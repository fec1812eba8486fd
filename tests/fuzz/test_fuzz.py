"""A quick, seeded run of what hunt.py does at length."""

import collections
import contextlib

import numpy as np
import pytest

import armnn
from armnn import ops
from support import onnx_cases
from support.folder_mutation import packed_folder
from support.language_models import ARCHITECTURES
from support.mutation import HARMLESS, exercise, mutators_of, outcome_of, with_open_sizes
from support.tflite_cases import FAMILIES, Case
from support.tree_mutation import as_saved, resealed

FORMATS = pytest.mark.parametrize("convert", [bytes, as_saved], ids=["as read", "saved"])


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
def test_damaged_models_with_open_sizes_run_or_are_refused(convert):
    models = (with_open_sizes(onnx_cases.generate(name, 0)[0]) for name in onnx_cases.FAMILIES)
    assert_harmless((convert(model.SerializeToString()) for model in models), mutations=1)


def test_damaged_language_models_reply_or_are_refused():
    assert_harmless(map(packed_folder, ARCHITECTURES), mutations=6)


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


def test_a_token_id_of_billions_is_refused_before_a_table_is_made_for_it():
    content = packed_folder("llama").replace(b'"3": 51', b'"3": 2147483647')
    assert "a token has the id 2147483647" in str(exercise(content))


def test_a_saved_clamp_of_nan_is_refused(tmp_path):
    network = armnn.Network()
    x = network.input("x", (2,), np.int32)
    network.output("y", network.apply(ops.Binary(ops.BinaryKind.ADD, (0.5, 6.0)), x, x))
    armnn.save_network(network, path := tmp_path / "model.armnn")
    content = resealed(path.read_bytes().replace(b"0.5", b"NaN"))
    assert "is empty" in str(exercise(content))
