"""Attention in its general form, as language models have it."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from armnn.graph import Builder, Operator, Tensor, broadcast, refuse_if
from armnn.graph.shapes import Shape, differ
from armnn.ops._checks import require_rank, require_same_dtype
from armnn.ops.elementwise import Binary, BinaryKind, Cast, Compare, CompareKind, Select
from armnn.ops.layout import Reshape, Transpose
from armnn.ops.linear import MatMul
from armnn.ops.reduction import Softmax
from armnn.ops.sizes import Arange, Sizes
from armnn.sizes import is_known_shape

_ADD, _MUL = Binary(BinaryKind.ADD), Binary(BinaryKind.MUL)


@attrs.frozen
class GroupedAttention(Operator):
    """`softmax(masked(scale * query @ key.T)) @ value`, where heads may share keys and values.

    query [B, Q, heads * D], key, value, *masks, optionally starts -> [B, Q, heads * V].
    Each of G groups of neighbouring heads has one key and one value. The key is [B, K, G * D], as
    a projection gives it, or [B, G, K, D], as a cache holds it. So is the value, with V for D.

    Masks have 4 dimensions, broadcast to [B, heads, Q, K], and apply in order. A float one is
    added. A boolean one keeps a score where it is true, and elsewhere puts its entry of `fills`.
    With `zero_nans`, weights that come out NaN, as those of a wholly masked row may, become 0.

    If `causal`, a query sees no key past its own position, and with a `window` only that many,
    its own included. The queries are at the last Q positions, unless starts, int32 [B], gives the
    position of each sequence's first, which is clipped to [0, K - Q]. Keys and values past the
    last query may hold anything. An earlier value that is not finite may spoil any query's result.
    """

    heads: int
    scale: float
    causal: bool = False
    window: int = 0
    fills: tuple[float, ...] = ()
    zero_nans: bool = False

    @staticmethod
    def masks_and_starts(extras: Sequence[Tensor]) -> tuple[Sequence[Tensor], Tensor | None]:
        """Tell apart the inputs that follow the value."""
        if extras and extras[-1].dtype == np.int32:
            return extras[:-1], extras[-1]
        return extras, None

    def mask_fills(self, masks: Sequence[Tensor]) -> list[float | None]:
        """For each mask, what replaces a score that it hides, or None if it is added."""
        fills = iter(self.fills)
        return [next(fills) if mask.dtype == np.bool_ else None for mask in masks]

    def head_shapes(self, query: Tensor, key: Tensor, value: Tensor) -> tuple[Shape, Shape]:
        """[B, G, K, D] and [B, G, K, V], however the key and the value are laid out."""
        groups = key.shape[1] if key.rank == 4 else key.shape[2] // (query.shape[2] // self.heads)
        refuse_if(groups < 1 or self.heads % groups != 0, "the key's heads must divide the query's")

        def head_major(x: Tensor) -> Shape:
            if x.rank == 4:
                return x.shape
            refuse_if(x.shape[2] % groups != 0, f"cannot make {groups} equal heads of {x}")
            return x.shape[0], groups, x.shape[1], x.shape[2] // groups

        return head_major(key), head_major(value)

    def infer(self, query: Tensor, key: Tensor, value: Tensor, *extras: Tensor) -> Tensor:
        refuse_if(query.dtype.kind != "f", "the inputs must be floats")
        require_same_dtype(query, key, value)
        require_rank(3, query=query)
        refuse_if({key.rank, value.rank} - {3, 4}, "keys and values must have 3 or 4 dimensions")
        batch, queries, width = query.shape
        uneven = self.heads < 1 or width < 1 or width % self.heads != 0
        refuse_if(uneven, f"cannot make {self.heads} equal heads")
        key_shape, value_shape = self.head_shapes(query, key, value)
        _, groups, keys, _ = key_shape
        expected = (batch, groups, keys, width // self.heads)
        refuse_if(differ(key_shape, expected), "the keys do not fit the queries")
        refuse_if(differ(value_shape[:3], key_shape[:3]), "the values do not fit the keys")

        masks, starts = self.masks_and_starts(extras)
        scores = (batch, self.heads, queries, keys)
        for mask in masks:
            misfit = mask.rank != 4 or differ(broadcast(mask.shape, scores), scores)
            refuse_if(misfit, f"a mask must have 4 dimensions and broadcast to {scores}")
        added = [mask for mask in masks if mask.dtype != np.bool_]
        require_same_dtype(query, *added)
        refuse_if(len(masks) - len(added) != len(self.fills), "each boolean mask needs one fill")

        refuse_if(self.window < 0, "the window cannot be negative")
        refuse_if(not self.causal and (self.window or starts), "it must be causal to use positions")
        refuse_if(self.causal and keys < queries, "causal attention needs a key for each query")
        refuse_if(starts and differ(starts.shape, (batch,)), "each sequence needs one start")
        return query.like((batch, queries, self.heads * value_shape[3]))

    def decompose(
        self, builder: Builder, query: Tensor, key: Tensor, value: Tensor, *extras: Tensor
    ) -> Tensor:
        def reshaped(x: Tensor, *shape: int) -> Tensor:
            return x if is_known_shape(x.shape, shape) else builder.apply(Reshape(shape), x)

        def by_head(x: Tensor, heads: int, axes: Shape = (0, 1, 2, 3)) -> Tensor:
            """[B, heads, length, size], transposed by `axes`."""
            if x.rank == 3:
                x = reshaped(x, *x.shape[:2], heads, x.shape[2] // heads)
                axes = tuple((0, 2, 1, 3)[axis] for axis in axes)
            return x if axes == (0, 1, 2, 3) else builder.apply(Transpose(axes), x)

        def kept_where(condition: Tensor, x: Tensor, fill: float) -> Tensor:
            return builder.apply(Select(), condition, x, builder.constant(fill, x.dtype))

        (batch, groups, keys, depth), (*_, features) = self.head_shapes(query, key, value)
        queries = query.shape[1]
        rows = (batch, groups, self.heads // groups * queries)  # A group's heads are one matrix.
        left = reshaped(by_head(query, self.heads), *rows, depth)
        scores = builder.apply(MatMul(), left, by_head(key, groups, (0, 1, 3, 2)))
        scores = reshaped(scores, batch, self.heads, queries, keys)
        scores = builder.apply(_MUL, scores, builder.constant(self.scale, query.dtype))

        masks, starts = self.masks_and_starts(extras)
        for mask, fill in zip(masks, self.mask_fills(masks), strict=True):
            if fill is None:
                scores = builder.apply(_ADD, scores, mask)
            else:
                scores = kept_where(mask, scores, fill)
        value = by_head(value, groups)
        if self.causal:
            seen, written = self._visible(builder, queries, keys, starts)
            scores = kept_where(seen, scores, -math.inf)
            value = kept_where(written, value, 0) if starts else value

        weights = builder.apply(Softmax(), scores)
        if self.zero_nans:
            is_number = builder.apply(Compare(CompareKind.EQUAL), weights, weights)
            weights = kept_where(is_number, weights, 0)
        mixed = builder.apply(MatMul(), reshaped(weights, *rows, keys), value)
        mixed = reshaped(mixed, batch, self.heads, queries, features)
        mixed = builder.apply(Transpose((0, 2, 1, 3)), mixed)
        return reshaped(mixed, batch, queries, self.heads * features)

    def _visible(
        self, builder: Builder, queries: int, keys: int, starts: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The keys that each query sees, [..., Q, K], and those up to the last, [..., K, 1]."""

        def integer(size: int) -> Tensor:
            return Sizes.tensor(builder, [size], ())

        def before(positions: Tensor, limit: Tensor, offset: int) -> Tensor:
            limit = builder.apply(_ADD, limit, integer(offset))
            return builder.apply(Compare(CompareKind.LESS), positions, limit)

        first = integer(keys - queries)
        if starts:
            starts = builder.apply(Reshape((starts.shape[0], 1, 1, 1)), starts)
            starts = builder.apply(Cast(np.int64), starts)
            starts = builder.apply(Binary(BinaryKind.MAXIMUM), starts, integer(0))
            first = builder.apply(Binary(BinaryKind.MINIMUM), starts, first)
        rows, columns = builder.apply(Arange(queries)), builder.apply(Arange(keys))
        own = builder.apply(_ADD, first, builder.apply(Reshape((queries, 1)), rows))
        seen = before(columns, own, 1)
        if self.window:
            seen = builder.apply(Binary(BinaryKind.AND), seen, before(own, columns, self.window))
        return seen, before(builder.apply(Reshape((keys, 1)), columns), first, queries)
