"""A decoder's cache."""

from __future__ import annotations

from collections.abc import Sequence

from armnn import ops
from armnn_cpuacc.jit.kernel import Call
from armnn_cpuacc.kernels.cache import CacheParameters, update_cache
from armnn_cpuacc.kernels.copy import RunVariant
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import lowers


@lowers(ops.CacheUpdate, in_place=lambda node: node.inputs[:1])
def _update(layer: Layer) -> Sequence[Call]:
    cache, new, starts = map(layer.view, layer.inputs)
    (batch, heads, capacity, depth), tokens = cache.shape, new.shape[1]
    run = depth * cache.itemsize
    parameters = CacheParameters(
        source=cache.address,
        target=layer.result.address,
        new=new.address,
        new_stride=new.row_stride,
        starts=starts.address,
        heads=heads,
        capacity=capacity,
        tokens=tokens,
        run=run,
        fault=layer.fault("position {value} is outside the cache"),
    )
    units = batch * heads
    return [update_cache(RunVariant.of(run), parameters, units=units, cycles=units * tokens * 30)]
