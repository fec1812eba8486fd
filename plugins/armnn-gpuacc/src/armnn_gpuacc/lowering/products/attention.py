"""Launches of the kernels in kernels/attention."""

from __future__ import annotations

import itertools
from functools import partial
from typing import Any, NamedTuple

import attrs

from armnn import ops
from armnn.graph import Node, Tensor, dense_strides
from armnn.sizes import at_least, ceil_div, estimate, is_known_to_be, is_open, round_up
from armnn_gpuacc.launch import (
    Argument,
    Divisor,
    Launch,
    SizeStruct,
    Target,
    Variants,
    for_hopper,
    program,
    read_source,
    storage_type,
)
from armnn_gpuacc.lowering.products.tile import Arithmetic
from armnn_gpuacc.lowering.registry import decline_if, lowers
from armnn_gpuacc.operators import AnyAttention, Features, Sliced, is_float

_QUERIES, _ITEM_KEYS = 32, 8  # In portable.cl.
_NO_WINDOW, _USUAL_CONTEXT = 2**30, 256
# Microseconds of a work-group alone: starting, merging slices, a block of keys, a warp's key.
_START, _MERGE, _BLOCK, _KEY = 1.0, 0.3, 0.4, 0.01
_ITEMS_PER_UNIT = 256  # With more, work-groups slow each other down.
_LARGEST_HEAD = 128  # A work-item keeps a query and its result in registers.


class TensorTile(NamedTuple):
    """kernels/attention/tensor.cl explains the terms."""

    queries: int
    slices: int
    warp_keys: int

    def __str__(self) -> str:
        return f"tensor {'-'.join(map(str, self))}"

    @property
    def items(self) -> int:
        return 2 * self.queries * self.slices

    def local_bytes(self, key_size: int, value_size: int) -> int:
        key_size, value_size = round_up(key_size, 16), round_up(value_size, 16)
        staged = 4 * self.slices * self.warp_keys * (key_size + value_size + 16)
        partial_sums = 4 * self.slices * self.queries * (value_size + 8)
        return max(staged, partial_sums) if self.slices > 1 else staged


_TENSOR_TILES = (TensorTile(64, 1, 32), TensorTile(16, 8, 16), TensorTile(16, 4, 16))


@lowers(ops.Attention, ops.GroupedAttention)
def attention(op: AnyAttention, node: Node, target: Target) -> Variants:
    query, key, value, *extras = node.inputs
    decline_if(not is_float(query), "its tensors must all be float32 or float16")
    general = op.general if isinstance(op, ops.Attention) else op
    features = Sliced.of(node).features
    kernel = AttentionKernel(general, query, key, value, tuple(extras), node.output, features)
    decline_if(not kernel.slice_counts(target), "its heads are too large for one kernel")
    return kernel.variants(target)


@attrs.frozen
class AttentionKernel:
    op: ops.GroupedAttention
    query: Tensor
    key: Tensor
    value: Tensor
    extras: tuple[Tensor, ...]
    """The masks, and perhaps the starts."""
    output: Tensor
    features: tuple[Features, ...]
    """What it reads of each row of the query, the key and the value."""

    @property
    def value_size(self) -> int:
        return self.output.shape[2] // self.op.heads

    @property
    def key_size(self) -> int:
        return self.features[0].length // self.op.heads

    @property
    def groups(self) -> int:
        return self.key.shape[1] if self.key.rank == 4 else self.features[1].length // self.key_size

    def slice_counts(self, target: Target) -> list[int]:
        """Those that fit the device: none if the heads are too large."""

        def fits(slices: int) -> bool:
            staged = slices * _ITEM_KEYS * (self.key_size + self.value_size)
            floats = staged + _QUERIES * (self.value_size + 2 * slices)
            most_items = min(target.max_work_group_size, 256 if target.ptx else 128)
            return 4 * floats < target.local_memory_bytes and slices * _QUERIES <= most_items

        small = max(self.key_size, self.value_size) <= _LARGEST_HEAD
        return [slices for slices in (8, 4, 2, 1) if small and fits(slices)]

    def variants(self, target: Target) -> Variants:
        # Slices cost merging: take the fewest that give each compute unit 8 warps.
        wanted = 8 * target.compute_units / estimate(self._work_groups(_QUERIES))
        counts = sorted(self.slice_counts(target), key=lambda count: abs(count - max(wanted, 2)))
        shape = (*self.output.shape[:2], self.key.shape[-2], self.op.heads, self.key_size)
        problem = f"attention {storage_type(self.query)} {'x'.join(map(str, shape))}"
        ways = {f"{n} slices": partial(self._in_slices, n, target) for n in counts}
        if Arithmetic.best(target) is not Arithmetic.HALF or not self._is_multiple_of(8):
            return Variants(problem, ways)
        batch, queries, _ = self.output.shape
        typical = estimate(batch) * estimate(queries)
        tiles = self._tensor_times(target, typical)
        ways = {**{str(x): partial(self._on_tensor_cores, x, target) for x in tiles}, **ways}

        def times(extent: int) -> dict[str, float]:
            return {str(tile): time for tile, time in self._tensor_times(target, extent).items()}

        return Variants(problem, ways, batch * queries, times, typical)

    def _tensor_times(self, target: Target, extent: int) -> dict[TensorTile, float]:
        """In microseconds on an H200, the least first, if there were this many queries in all."""
        batch, queries = map(estimate, self.output.shape[:2])
        if is_open(self.output.shape[1]):
            queries = ceil_div(extent, batch)
        else:
            batch = ceil_div(extent, queries)
        keys = estimate(self.key.shape[-2])
        if is_open(self.key.shape[-2]):
            keys = max(keys, queries, _USUAL_CONTEXT if self.op.causal else 1)
        times = {}
        for tile in _TENSOR_TILES:
            if tile.local_bytes(self.key_size, self.value_size) <= target.usable_local_bytes:
                groups = batch * self.op.heads * ceil_div(queries, tile.queries)
                blocks = ceil_div(keys, tile.slices * tile.warp_keys)
                merging = _MERGE if tile.slices > 1 else 0
                alone = _START + merging + blocks * (_BLOCK + _KEY * tile.warp_keys)
                turns = ceil_div(groups * tile.items, _ITEMS_PER_UNIT * target.compute_units)
                times[tile] = turns * alone
        return dict(sorted(times.items(), key=lambda item: item[1]))

    def _is_multiple_of(self, size: int) -> bool:
        return self.key_size % size == self.value_size % size == 0

    def _on_tensor_cores(self, tile: TensorTile, target: Target) -> tuple[Launch]:
        needs_hopper = tile.local_bytes(self.key_size, self.value_size) > target.local_memory_bytes
        defines = {
            **{name.upper(): value for name, value in tile._asdict().items()},
            **for_hopper(needs_hopper),
            "CHUNK": Arithmetic.HALF.chunk,
        }
        return (self._launch(("ptx.h", "attention/tensor.cl"), defines, tile.items, target),)

    def _in_slices(self, slices: int, target: Target) -> tuple[Launch]:
        width = 4 if self._is_multiple_of(4) else 1
        defines = {"QUERIES": _QUERIES, "SLICES": slices, "WIDTH": width}
        return (self._launch(("attention/portable.cl",), defines, slices * _QUERIES, target),)

    def _launch(
        self, files: tuple[str, ...], geometry: dict[str, Any], items: int, target: Target
    ) -> Launch:
        queries = geometry["QUERIES"]
        masks, starts = self.op.masks_and_starts(self.extras)
        sizes = SizeStruct(
            {
                "queries": self.query.shape[1],
                "keys": self.key.shape[-2],
                "heads": Divisor(self.op.heads),
                "group_heads": Divisor(self.op.heads // self.groups),
                "query_blocks": Divisor(ceil_div(self.query.shape[1], queries)),
                "scale": float(self.op.scale),
                "window": min(self.op.window or _NO_WINDOW, _NO_WINDOW),
                "query_start": self.features[0].start,
                "query_stride": self.query.shape[2],
                **_layout("key", self.key, self.key_size, self.features[1].start),
                **_layout("value", self.value, self.value_size, self.features[2].start),
                "out_stride": self.output.shape[2],
                **{f"mask{number}": _mask_strides(mask) for number, mask in enumerate(masks)},
                **{
                    f"fill{n}": float(fill or 0) for n, fill in enumerate(self.op.mask_fills(masks))
                },
            }
        )
        tensors = {"QUERY": self.query, "KEY": self.key, "VALUE": self.value, "OUT": self.output}
        defines = {
            **{name: storage_type(tensor) for name, tensor in tensors.items()},
            **geometry,
            "KEY_SIZE": self.key_size,
            "VALUE_SIZE": self.value_size,
            "MASKS(X)": " ".join(itertools.starmap(self._mask_macro, enumerate(masks))),
            "CAUSAL": bool(self.op.causal),
            "STARTS": starts is not None,
            "ZERO_NANS": bool(self.op.zero_nans),
        }
        parts = map(read_source, ("attention/head.h", *files))
        source = program(target, defines, sizes.declaration, *parts)
        arguments: tuple[Argument, ...] = (
            self.query,
            self.key,
            self.value,
            *self.extras,
            self.output,
            sizes,
        )
        return Launch(
            source, "attention", arguments, (self._work_groups(queries) * items,), (items,)
        )

    def _mask_macro(self, number: int, mask: Tensor) -> str:
        *_, queries, keys = mask.shape
        stored = "uchar" if mask.dtype == bool else storage_type(mask)
        by_query = 0 if is_known_to_be(queries, 1) else f"s.mask{number}[2]"
        by_key = 1 if is_known_to_be(keys, self.key.shape[-2]) else f"s.mask{number}[3]"
        return f"X({number}, {stored}, {by_query}, {by_key})"

    def _work_groups(self, queries_each: int) -> int:
        batch, queries, _ = self.output.shape
        return batch * self.op.heads * ceil_div(queries, queries_each)


def _layout(name: str, tensor: Tensor, size: int, start: int) -> dict[str, int]:
    """Where a key or value begins, and the strides of its sequences, heads and rows."""
    strides = dense_strides(tensor.shape)
    return {
        f"{name}_start": start,
        f"{name}_batch": strides[0],
        f"{name}_head": strides[1] if tensor.rank == 4 else size,
        f"{name}_stride": strides[-2],
    }


def _mask_strides(mask: Tensor) -> tuple[int, ...]:
    axes = zip(mask.shape, dense_strides(mask.shape), strict=True)
    return tuple(stride * at_least(size, 2) for size, stride in axes)
