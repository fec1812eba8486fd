"""Each spelling of block-quantised weights gives ONNX Runtime's answer, and stays packed."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.sizes import ceil_div
from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours

MICROSOFT = {"domain": "com.microsoft"}
ROWS, WIDTH, BLOCK = 40, 96, 32
RANGES = {"INT4": (-8, 7), "UINT4": (0, 15), "INT8": (-128, 127), "UINT8": (0, 255)}


def stored(g, kind, shape):
    dtype = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, kind))
    return g.random(shape, np.int64, *RANGES[kind]).astype(dtype)


def check(g, *outputs, kinds, tolerance=1e-4):
    model = g.model(*outputs)
    results, placement = run_ours(model, g.feeds)
    assert_close(results, run_oracle(model, g.feeds), tolerance=tolerance)
    placed = [entry.node.op for entry in placement if entry.op.startswith("Block")]
    assert [type(op) for op in placed] == kinds
    return placed


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zeros", ["none", "packed"])
@pytest.mark.parametrize("width", [WIDTH, 75])
def test_matmul_n_bits(bits, zeros, width):
    g = OnnxGraph()
    packed = stored(g, "UINT8", [ROWS, 3, BLOCK * bits // 8])
    zeros = stored(g, "UINT8", [ROWS, ceil_div(3 * bits, 8)]) if zeros == "packed" else ""
    inputs = g.input([2, 3, width]), packed, g.random([ROWS, 3]), zeros, "", g.random([ROWS])
    y = g.MatMulNBits(*inputs, K=width, N=ROWS, bits=bits, block_size=BLOCK, **MICROSOFT)
    (op,) = check(g, y, kinds=[ops.BlockFullyConnected])
    assert not op.may_round


def n_bits(g, **attributes):
    packed, x = stored(g, "UINT8", [ROWS, 3, 16]), g.input([3, WIDTH])
    sizes = {"K": WIDTH, "N": ROWS, "block_size": BLOCK}
    return g.MatMulNBits(x, packed, g.random([ROWS, 3]), **sizes, **attributes, **MICROSOFT)


def test_an_accuracy_level_of_four_allows_rounding():
    g = OnnxGraph()
    y = n_bits(g, accuracy_level=4, weight_prepacked=0)
    (op,) = check(g, y, kinds=[ops.BlockFullyConnected], tolerance=2e-2)
    assert op.may_round


def test_weights_laid_out_for_another_device_are_refused():
    g = OnnxGraph()
    with pytest.raises(UnsupportedError, match="export the model for the CPU"):
        run_ours(g.model(n_bits(g, weight_prepacked=1)), g.feeds)


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(("rows", "width"), [(ROWS, 128), (ROWS, WIDTH), (6, 33)])
def test_matmul_bnb4(quant_type, rows, width):
    g = OnnxGraph()
    packed, scales = stored(g, "UINT8", [rows * width // 2]), g.random([ceil_div(rows * width, 64)])
    options = {"K": width, "N": rows, "block_size": 64, "quant_type": quant_type}
    y = g.MatMulBnb4(g.input([3, width]), packed, scales, **options, **MICROSOFT)
    check(g, y, kinds=[] if width % 2 else [ops.BlockFullyConnected], tolerance=1e-6)


@pytest.mark.parametrize("kind", RANGES)
@pytest.mark.parametrize("real", [np.float32, np.float16])
def test_blocked_dequantize_linear(kind, real):
    g = OnnxGraph()
    parameters = g.random([3, ROWS], real, 0.01, 0.1), stored(g, kind, [3, ROWS])
    weights = g.DequantizeLinear(stored(g, kind, [80, ROWS]), *parameters, axis=0, block_size=BLOCK)
    table = stored(g, kind, [ROWS, WIDTH])
    table = g.DequantizeLinear(table, g.random([ROWS, 3], real), axis=1, block_size=BLOCK)
    product = g.MatMul(g.input([3, 80], real), weights)
    rows = g.Gather(table, g.input([5], np.int64))
    placed = check(g, product, rows, kinds=[ops.BlockFullyConnected, ops.BlockGather])
    assert placed[0].weights.bits == placed[1].table.bits == int(kind[-1])


@pytest.mark.parametrize(("kind", "bits"), [("INT4", 4), ("UINT4", 4), ("UINT8", 4), ("UINT8", 8)])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("width", [128, 112])
def test_gather_block_quantized(kind, bits, has_zeros, width):
    g = OnnxGraph()
    per_byte = 8 // bits if kind == "UINT8" else 1
    zeros = [stored(g, kind, [ROWS, 4 // per_byte])] if has_zeros else []
    table, indices = stored(g, kind, [ROWS, width // per_byte]), g.input([2, 5], np.int64)
    options = {"bits": bits, "block_size": BLOCK, **MICROSOFT}
    y = g.GatherBlockQuantized(table, indices, g.random([ROWS, 4]), *zeros, **options)
    check(g, y, kinds=[ops.BlockGather])
