"""Pooling regions of images."""

from __future__ import annotations

from collections.abc import Iterator

from armnn import ops
from armnn.graph import Node
from armnn_gpuacc.launch import Divisor, FaultReport, Launch, Target
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.lowering.source import Kernel


@lowers(ops.RoiAlign)
def roi_align(op: ops.RoiAlign, node: Node, target: Target) -> Iterator[Launch]:
    reads, output = dict(zip(("x", "regions", "images"), node.inputs, strict=True)), node.output
    images, height, width, channels = reads["x"].shape
    sizes = {
        "items": output.size,
        "images": images,
        "height": height,
        "width": width,
        "channels": Divisor(channels),
        "rows": Divisor(op.size[0]),
        "columns": Divisor(op.size[1]),
        "samples": op.samples,
        "most_samples": op.MOST_SAMPLES,
    }
    fault = FaultReport(f"at region {{}}, the image's index is out of range, or {op.TOO_LARGE}")
    defines = {"MAXIMUM": int(op.kind is ops.PoolKind.MAX)}
    kernel = Kernel("roi_align", reads, {"out": output, "fault": fault}, sizes, defines)
    yield kernel.over(output.size, target)
