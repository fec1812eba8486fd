"""The specification's node tests: most pass, the others are refused, and none is wrong.

Each new kernel costs a compile, so the default backends get a sample, unless `ARMNN_CASES=all`.
"""

import collections
import functools
import os
import random
import re
import warnings

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.loader import load_model_tests

import armnn
from armnn_onnx import backend
from support.loading import optimize, runtime

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
_RANDOM = re.compile(r"test_(bernoulli|random|multinomial|training_dropout(?!_zero_ratio))")
_NOT_INFERENCE = re.compile(r"test_(adagrad|adam|momentum|nesterov_momentum|image_decoder)")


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


def on_armnn(model, inputs, backends=None):
    with runtime().load_network(optimize(model.SerializeToString(), backends)) as session:
        return backend.PreparedModel(session).run(inputs)


def on_onnx_runtime(model, inputs):
    feeds = {port.name: np.asarray(x) for port, x in zip(model.graph.input, inputs, strict=False)}
    try:
        return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    except Exception as error:  # Its errors have no other common base.
        raise armnn.UnsupportedError(str(error)) from error


def outcome(case, run):
    """Whether it passed, was refused or was wrong, and the details."""
    inputs, expected = ([_array(value) for value in values] for values in case.data_sets[0])
    try:
        results = run(case.model, inputs)
    except armnn.UnsupportedError as error:
        return "refused", str(error)
    try:
        for ours, theirs in zip(results, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, case.rtol, case.atol, strict=True)
    except AssertionError as error:
        return "wrong", str(error)
    return "passed", ""


def outcomes_of(cases, run):
    outcomes = collections.defaultdict(dict)
    for case in cases:
        verdict, details = outcome(case, run)
        outcomes[verdict][case.name] = details
    print({verdict: len(names) for verdict, names in outcomes.items()})
    return outcomes


def test_node_cases_on_cpuref():
    outcomes = outcomes_of(_cases(), functools.partial(on_armnn, backends=["CpuRef"]))
    assert outcomes["wrong"] == {}
    assert [name for name in outcomes["refused"] if not _NOT_INFERENCE.match(name)] == []
    assert len(outcomes["passed"]) > 1800
    if THOROUGH:
        assert len(outcomes["passed"]) > len(outcomes_of(_cases(), on_onnx_runtime)["passed"])


def test_node_cases_on_the_default_backends():
    cases = _cases() if THOROUGH else random.Random(0).sample(_cases(), 16)
    outcomes = outcomes_of(cases, on_armnn)
    assert outcomes["wrong"] == {}
    assert len(outcomes["passed"]) >= 0.85 * len(cases)
