"""Gathers. The kernel checks every index."""

from __future__ import annotations

import math
from collections.abc import Iterator

from armnn import ops
from armnn.graph import Node
from armnn_gpuacc.launch import Divisor, FaultReport, Launch, Target
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.lowering.source import Kernel, c_type
from armnn_gpuacc.lowering.strided import run_length


@lowers(ops.Gather, ops.GatherNd, quantized=True)
def gather(op: ops.Gather | ops.GatherNd, node: Node, target: Target) -> Iterator[Launch]:
    (x, indices), output = node.inputs, node.output
    if isinstance(op, ops.Gather):
        first, depth, lookups = op.axis, 1, indices.size
    else:
        first, depth = op.batch_rank, indices.shape[-1]
        lookups = math.prod(indices.shape[first:-1])
    decline_if(depth == 0, "the indices are empty")
    limits, row = x.shape[first : first + depth], math.prod(x.shape[first + depth :])
    width = run_length(x, row)
    sizes = {
        "items": output.size // width,
        "row_items": Divisor(row // width),
        "lookups": Divisor(lookups),
        "index_rows": Divisor(indices.size // depth),
        "limits": limits,
        "wraps": int(op.wraps and indices.dtype.kind == "i"),
    }
    fault = FaultReport("index {} is out of range for size {}", limits)
    reads, writes = {"x": x, "indices": indices}, {"out": output, "fault": fault}
    defines = {"DEPTH": depth, "INDEX": c_type(indices.dtype)}
    kernel = Kernel("gather", reads, writes, sizes, defines, width=width, raw=True)
    yield kernel.over(output.size // width, target)
