"""Keeping the keys and values of earlier tokens."""

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank, require_same_dtype
from armnn.ops.elementwise import Binary, BinaryKind
from armnn.ops.indexing import ScatterNd
from armnn.ops.layout import Broadcast, Concat, Reshape, Transpose
from armnn.ops.reduction import CumSum


@attrs.frozen
class CacheUpdate(Operator):
    """cache [B, G, C, D], new [B, S, G * D], starts int32 [B] -> the cache, with `new` in it.

    Token `s` of item `b` goes to position `starts[b] + s` of each head, which must be below C.
    A backend that does this in place touches only those positions.
    """

    def infer(self, cache: Tensor, new: Tensor, starts: Tensor) -> Tensor:
        require_rank(4, cache=cache)
        require_rank(3, new=new)
        require_same_dtype(cache, new)
        batch, heads, _, depth = cache.shape
        misfit = differ((new.shape[0], new.shape[2]), (batch, heads * depth))
        refuse_if(misfit, "the new entries do not fit the cache")
        misfit = starts.dtype != np.int32 or differ(starts.shape, (batch,))
        refuse_if(misfit, "the starts must be int32, one for each item of the batch")
        return cache.like()

    def decompose(self, builder: Builder, cache: Tensor, new: Tensor, starts: Tensor) -> Tensor:
        (batch, heads, _, depth), tokens = cache.shape, new.shape[1]
        ones = builder.apply(Broadcast((batch, tokens, 1)), builder.constant(1, np.int32))
        items, steps = (builder.apply(CumSum(axis, exclusive=True), ones) for axis in (0, 1))
        starts = builder.apply(Reshape((batch, 1, 1)), starts)
        positions = builder.apply(Binary(BinaryKind.ADD), starts, steps)
        by_token = builder.apply(
            ScatterNd(wraps=False),
            builder.apply(Transpose((0, 2, 1, 3)), cache),
            builder.apply(Concat(2), items, positions),
            builder.apply(Reshape((batch, tokens, heads, depth)), new),
        )
        return builder.apply(Transpose((0, 2, 1, 3)), by_token)
