"""The specification's node tests: most pass, the others are refused, and none is wrong."""

import collections
import functools
import re
import warnings

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests

import armnn
from armnn_onnx import backend

_RANDOM = re.compile(r"test_(bernoulli|random|multinomial|training_dropout(?!_zero_ratio))")


def _array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def _is_plain(value):
    is_array = isinstance(value, np.ndarray | np.generic)
    return is_array and value.dtype.kind in "biuf" and value.dtype.type.__module__ == "numpy"


@functools.cache
def _cases():
    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    return [
        case
        for case in cases
        if all(_is_plain(_array(value)) for values in case.data_sets[0] for value in values)
        and not _RANDOM.match(case.name)
    ]


def outcome(case, backends):
    """ "passed", "refused" or "wrong", with the details."""
    inputs, expected = ([_array(value) for value in values] for values in case.data_sets[0])
    try:
        prepared = backend.prepare(case.model, backends=backends)
        with prepared.session:
            results = prepared.run(inputs)
    except armnn.UnsupportedError as error:
        return "refused", str(error)
    try:
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, case.rtol, case.atol, strict=True)
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


def test_node_cases_pass_or_are_refused():
    outcomes = collections.defaultdict(dict)
    for case in _cases():
        verdict, details = outcome(case, ["CpuRef"])
        outcomes[verdict][case.name] = details
    print({verdict: len(names) for verdict, names in outcomes.items()})
    assert outcomes["wrong"] == {}
    assert len(outcomes["passed"]) >= 0.95 * len(_cases()) > 1800
