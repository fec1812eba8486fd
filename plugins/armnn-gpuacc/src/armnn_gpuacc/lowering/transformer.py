"""What a language model does to its keys and values on their way to attention."""

from __future__ import annotations

from collections.abc import Iterator

from armnn import ops
from armnn.graph import Node
from armnn.sizes import maximum, minimum
from armnn_gpuacc.launch import Divisor, FaultReport, Launch, Target, is_multiple
from armnn_gpuacc.lowering.registry import lowers
from armnn_gpuacc.lowering.source import Kernel
from armnn_gpuacc.operators import Sliced

_COPYING_ITEMS = 8192  # They have nothing to do where a cache is updated in place.


@lowers(ops.RotaryEmbedding)
def rotate(op: ops.RotaryEmbedding, node: Node, target: Target) -> Iterator[Launch]:
    (x, cosines, sines), features = node.inputs, Sliced.of(node).features[0]
    batch, length, turned = cosines.shape
    sizes = {
        "items": node.output.size,
        "features": Divisor(features.length),
        "head_size": Divisor(features.length // op.heads),
        "stride": x.shape[2],
        "start": features.start,
        "turned": turned,
        "distance": Divisor(1 if op.interleaved else turned // 2),
        "angle_rows": Divisor(batch * length),
    }
    reads = {"x": x, "cosines": cosines, "sines": sines}
    yield Kernel("rotate_pairs", reads, {"out": node.output}, sizes).over(node.output.size, target)


@lowers(ops.CacheUpdate)
def update_cache(op: ops.CacheUpdate, node: Node, target: Target) -> Iterator[Launch]:
    (cache, fresh, starts), features = node.inputs, Sliced.of(node).features[1]
    (batch, heads, capacity, head_size), tokens = cache.shape, fresh.shape[1]
    width = 4 if is_multiple(head_size, 4) else 1
    new_vectors, cache_vectors = batch * tokens * (features.length // width), cache.size // width
    items = maximum(new_vectors, minimum(cache_vectors, _COPYING_ITEMS))
    sizes = {
        "items": items,
        "new_vectors": new_vectors,
        "cache_vectors": cache_vectors,
        "features": Divisor(features.length // width),
        "head_size": Divisor(head_size // width),
        "heads": Divisor(heads),
        "tokens": Divisor(tokens),
        "capacity": Divisor(capacity),
        "stride": fresh.shape[2],
        "start": features.start,
    }
    fault = FaultReport("position {} is out of range for a cache of {}", (capacity,))
    reads = {"cache": cache, "fresh": fresh, "starts": starts}
    writes = {"out": node.output, "fault": fault}
    yield Kernel("update_cache", reads, writes, sizes, width=width).over(items, target)
