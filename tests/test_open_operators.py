"""The readers' operator cases, with every size of their inputs left open.

Each must give what the model gives for fixed sizes, and other sizes must need no new plan.
Each new kernel costs a compile, so CpuAcc runs them only with `ARMNN_CASES=all`.
"""

import os

import numpy as np
import pytest

import armnn
from support import onnx_cases, tflite_cases
from support.loading import load
from support.onnx_builder import assert_close

THOROUGH = os.environ.get("ARMNN_CASES") == "all"
BACKENDS = ["CpuRef", "CpuAcc"] if THOROUGH else ["CpuRef"]

# The families in which other sizes may need other plans, with the cause.
REPLANNED = {
    "resize": "constant sizes also resize the batch",
    "standard_attention": "the specification's function compares two lengths",
    "conv_3d": "a constant output shape turns from padding into cropping",
    **dict.fromkeys(
        ("reduce", "repeats", "strided_slice", "transpose_conv"),
        "a list of axes or sizes is itself an input, and grows",
    ),
}
# One dtype of each TFLite family is enough, since shapes do not depend on it.
TFLITE_FAMILIES = {
    tuple(part for part in name.split("-") if "int" not in part and "float" not in part): name
    for name in reversed(tflite_cases.FAMILIES)
}


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("family", onnx_cases.FAMILIES)
def test_onnx(family, backend):
    for seed in range(2):
        model, feeds, steps = onnx_cases.generate(family, seed)
        for port in model.graph.input:
            for axis, size in enumerate(port.type.tensor_type.shape.dim):
                size.dim_param = f"{port.name}_{axis}"
        check(family, model.SerializeToString(), feeds, backend, steps)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("family", sorted(TFLITE_FAMILIES.values()))
def test_tflite(family, backend):
    case = tflite_cases.Case(family, 0)
    for index in case.table.inputs:
        tensor = case.table.tensors[index]
        tensor.shapeSignature = [-1] * len(tensor.shape)
    check(family.split("-")[0], bytes(case), case.feeds(), backend)


def check(family, content, feeds, backend, steps=0):
    steps = 0 if backend == "CpuRef" else steps  # A float kernel may tip a rounding.
    with load(content, dict.fromkeys([backend, "CpuRef"])) as session:
        assert_close(list(session.run(feeds).values()), with_fixed_sizes(content, feeds), steps)
        known = len(session.plans)
        for others in resized(feeds):
            try:
                expected = with_fixed_sizes(content, others)
            except armnn.ArmnnError:  # The model cannot take these sizes.
                with pytest.raises(armnn.ArmnnError):
                    session.run(others)
                continue
            session.reset_state()
            assert_close(list(session.run(others).values()), expected, steps)
        assert [plan.why_fixed for plan in session.plans if "Backend" in plan.why_fixed] == []
        # A fast kernel may be compiled for a number of channels, which these cases leave open too.
        if backend == "CpuRef" and family not in REPLANNED:
            assert len(session.plans) == known, session.plans[known].reason


def with_fixed_sizes(content, feeds):
    with load(content, input_shapes={name: x.shape for name, x in feeds.items()}) as session:
        return list(session.run(feeds).values())


def resized(feeds):
    """The inputs with each size above 1 doubled in turn, wherever it occurs."""
    for size in sorted({size for x in feeds.values() for size in x.shape if size > 1}):
        yield {
            name: np.tile(x, [2 if each == size else 1 for each in x.shape]) if x.ndim else x
            for name, x in feeds.items()
        }
