"""Writes operators.md, by asking the backends and the readers what they take."""

import collections
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import armnn_onnx
import armnn_tflite
from armnn import InvalidArgumentError, ops
from armnn.backend import GraphConfig, IDeviceBackend
from armnn.graph import Builder, Constant, Node, Quantization, Tensor
from armnn.testing._case import CaseNetwork, Setting
from armnn.testing._cases import CASES
from armnn_cpuacc.backend import CpuAcc
from armnn_cpuref.backend import CpuRef
from armnn_cpuref.registry import kernel_for
from armnn_gpuacc.backend import GpuAcc

PAGE = Path(__file__).with_suffix(".md")
TEMPLATE = """\
# Operators

This page is generated from the code: `uv run python docs/operators.py`.

## By backend and dtype

The readers translate a model into these core operators. A cell lists the dtypes of the data that
the backend takes, out of {kinds}:
`f` is float, `i` signed, `u` unsigned, and `q` marks quantised integers.
A backend may still decline a node for its shape or attributes; `armnn inspect MODEL` says where
each node runs, and why. A model's float16 arithmetic is widened to float32 before it is placed.

{table}

Two more exist only in plans with open sizes, and CpuRef and CpuAcc take both: `Sizes` holds such
sizes as data, and `Arange` counts up to one.

## Recurrent layers

`Lstm` is the plain LSTM. `GeneralLstm` is every other float one, with peepholes, a projection,
layer normalisation, coupled gates or other activations. It, `Gru` and `Rnn` take their input
already multiplied by its weights, and a mask for sequences of uneven length.

Those three are each an `ops.Recurrence`, whose `step` builds one moment from other operators.
They go to the first backend that takes them whole. A single step, or a sequence that no backend
takes whole, is offered in parts, with a copy of the step for each moment.

## TFLite operators that are read

[TFLite](tflite.md) has the details.

{tflite}

## ONNX operators that are read

[ONNX](onnx.md) has the details.

{onnx}
"""


class Kind(NamedTuple):
    dtype: str
    quantized: bool = False


KINDS = {
    "f32": Kind("float32"),
    "f64": Kind("float64"),
    "i8": Kind("int8"),
    "u8": Kind("uint8"),
    "i32": Kind("int32"),
    "i64": Kind("int64"),
    "bool": Kind("bool"),
    "qi8": Kind("int8", quantized=True),
    "qu8": Kind("uint8", quantized=True),
    "qi16": Kind("int16", quantized=True),
}
_BIASED = (ops.Conv2d, ops.Conv3d, ops.TransposeConv2d, ops.FullyConnected)
_SCALE = Quantization(1 / 64)


def page() -> str:
    return TEMPLATE.format(
        kinds=" ".join(KINDS),
        table=_table([CpuRef(GraphConfig()), CpuAcc(GraphConfig()), GpuAcc(GraphConfig())]),
        tflite=", ".join(armnn_tflite.supported_operators()),
        onnx=", ".join(armnn_onnx.supported_operators()),
    )


def _table(backends: Sequence[IDeviceBackend]) -> str:
    taken: dict[str, set[tuple[str, str]]] = collections.defaultdict(set)
    for backend in backends:
        assert backend.is_backend_supported(), backend.unavailable_reason
        backend.initialize_backend()
    for name, node in _specimens():
        taken[node.op.label] |= {(b.name, name) for b in backends if b.validate_node(node)}
    rows = [["Operator", *(b.name for b in backends)], ["---"] * (1 + len(backends))]
    for label, pairs in sorted(taken.items()):
        cells = ([name for name in KINDS if (b.name, name) in pairs] for b in backends)
        rows.append([label, *("all" if c == list(KINDS) else " ".join(c) for c in cells)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _specimens() -> Iterator[tuple[str, Node]]:
    """The conformance suite's nodes, in every dtype for which they are valid."""
    for node in (node for case in CASES for node in CaseNetwork(case, Setting.ALONE).nodes):
        data = (*node.inputs, *node.outputs)[isinstance(node.op, ops.Select)]
        own = Kind(str(data.dtype), data.quantization is not None)
        for name, kind in KINDS.items():
            if kind == own:
                yield name, node
            elif node.inputs and not (own.quantized and isinstance(node.op, _BIASED)):
                with contextlib.suppress(InvalidArgumentError, TypeError):
                    yield name, _retyped_node(node, data, kind)


def _retyped_node(node: Node, data: Tensor, kind: Kind) -> Node:
    """Raises if the operator means nothing for this kind, as a shift does for real numbers."""
    inputs = [_retyped(x, kind) if x.dtype == data.dtype else x for x in node.inputs]
    if kind.quantized and isinstance(node.op, _BIASED):
        wide = kind.dtype == "int16"
        inputs[1] = _retyped(inputs[1], KINDS["qi8"] if wide else kind)
        inputs[2] = _retyped(inputs[2], KINDS["i64" if wide else "i32"])
    scaled = kind.quantized and node.outputs[0].dtype == data.dtype
    builder = Builder()
    builder.apply_many(node.op, *inputs, quantization=_SCALE if scaled else None)
    if compute := kernel_for(builder.nodes[0]):
        compute(*(x.value if x.is_constant else np.ones(x.shape, x.dtype) for x in inputs))
    return builder.nodes[0]


def _retyped(x: Tensor, kind: Kind) -> Tensor:
    constant = Constant.of(np.ones(x.shape, kind.dtype)) if x.is_constant else None
    return Tensor(x.shape, kind.dtype, _SCALE if kind.quantized else None, constant=constant)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
