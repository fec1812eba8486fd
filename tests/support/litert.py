"""LiteRT as the oracle for TFLite files, and what it takes to agree with it."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

REFERENCE, ORDINARY, XNNPACK = "BUILTIN_REF", "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "BUILTIN"


class LiteRT:
    """The first of these sets of kernels that has all of the model's operators."""

    def __init__(self, content, kernels=(REFERENCE, ORDINARY, XNNPACK)):
        for name in kernels:
            try:
                self.interpreter = Interpreter(
                    model_content=content,
                    experimental_op_resolver_type=OpResolverType[name],
                    num_threads=1,
                )
                self.interpreter.allocate_tensors()
                return
            except (RuntimeError, ValueError) as error:
                is_missing = "Didn't find op" in str(error) or "unresolved custom" in str(error)
                if not is_missing or name == kernels[-1]:
                    raise

    def run(self, feeds):
        interpreter, details = self.interpreter, self.interpreter.get_input_details()
        if any(tuple(each["shape"]) != feeds[each["name"]].shape for each in details):
            for each in details:
                interpreter.resize_tensor_input(each["index"], feeds[each["name"]].shape)
            interpreter.allocate_tensors()
        for each in details:
            interpreter.set_tensor(each["index"], feeds[each["name"]])
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        return {each["name"]: interpreter.get_tensor(each["index"]) for each in outputs}


def assert_agree(actual, expected, *, hybrid=False):
    """The contract of docs/numerics.md, for two dicts of outputs."""
    assert list(actual) == list(expected)
    for name, wanted in expected.items():
        got = actual[name]
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted, err_msg=name)
        elif hybrid:
            got, wanted = got.ravel(), wanted.ravel()
            assert got @ wanted >= 0.99 * np.linalg.norm(got) * np.linalg.norm(wanted), name
            assert abs(got - wanted).max() <= 0.05 * abs(wanted).max(), name
        else:
            largest = abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(got, wanted, 0, 1e-4 * largest + 1e-6, err_msg=name)
