"""`armnn.fixed_point` gives no integer constants for a node that they would compute wrongly."""

import pytest

from armnn import Network, Quantization, UnsupportedError, fixed_point, ops


def node_of(op, inputs):
    network = Network()
    x = network.input("x", (4,), "int8", Quantization(0.1))
    network.apply(op, *[x] * inputs)
    return network.nodes[0]


@pytest.mark.parametrize(
    ("constants", "op", "inputs"),
    [
        (fixed_point.addition, ops.Binary(ops.BinaryKind.ADD, rounding=ops.Rounding.FLOAT), 2),
        (
            fixed_point.requantization,
            ops.Binary(ops.BinaryKind.MUL, rounding=ops.Rounding.FLOAT),
            2,
        ),
        (fixed_point.requantization, ops.Quantize("int8", Quantization(1), ops.Rounding.FLOAT), 1),
    ],
)
def test_what_is_defined_in_floats_is_refused(constants, op, inputs):
    with pytest.raises(UnsupportedError, match=r"Rounding.FLOAT.*fixed_point.dequantize"):
        constants(node_of(op, inputs))


def test_a_product_is_no_addition():
    with pytest.raises(UnsupportedError, match="Mul is not an addition"):
        fixed_point.addition(node_of(ops.Binary(ops.BinaryKind.MUL), 2))
