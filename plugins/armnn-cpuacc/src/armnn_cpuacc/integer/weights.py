"""Lays 8-bit weights out for the integer kernels."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable

import attrs
import numpy as np

from armnn.fixed_point import quantization_of, requantization, zero_point_of
from armnn.graph import Array, Tensor
from armnn_cpuacc.integer.kernels.rescale import Rescaling
from armnn_cpuacc.integer.kernels.vector import lane_terms, operand_shift, weight_type
from armnn_cpuacc.integer.rescaling import Sums, plan_rescaling
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.native.program import Address


def centred(weights: Tensor, values: Array) -> Array:
    """Return the values less their zero points, which takes 9 bits."""
    _, zero_points = quantization_of(weights).arrays(values.ndim)
    return np.asarray(np.subtract(values, zero_points, dtype=np.int16, casting="unsafe"))


def count_terms(weights: Tensor) -> int:
    """Return how many numbers of `weight_type` it may take to add up to a centred weight."""
    stored, room = np.iinfo(weights.dtype), np.iinfo(weight_type())
    zero_points = quantization_of(weights).zero_points
    ends = (stored.min - max(zero_points)) / room.min, (stored.max - min(zero_points)) / room.max
    return int(np.ceil(max(ends)))


def as_terms(values: Array, count: int) -> Array:
    """Return `count` arrays that add up to `values`. The first takes as much as it can."""
    room, terms = np.iinfo(weight_type()), np.empty((count, *values.shape), weight_type())
    for term in terms[:-1]:
        term[...] = values.clip(room.min, room.max)
        values = values - term
    terms[-1] = values
    return terms


def derived(
    layer: Layer, layout: Hashable, derive: Callable[[Array], Array], weights: Tensor
) -> Array:
    """Return a small array that is worked out from the centred weights once, for all plans."""
    return np.array(packed(layer, layout, derive, weights).base.array)


def packed(
    layer: Layer, layout: Hashable, pack: Callable[[Array], Array], weights: Tensor
) -> Address:
    key = layout, weights.shape, quantization_of(weights).zero_points, weight_type()
    return layer.packed(key, lambda values: pack(centred(weights, values)), weights)


def signed_totals(layer: Layer, weights: Tensor) -> Array:
    """Return, for each output, the sum of its negative weights and that of its positive ones."""

    def totals(values: Array) -> Array:
        rows = values.reshape(len(values), -1)
        total, positive = rows.sum(1, np.int32), np.maximum(rows, 0).sum(1, np.int32)
        return np.stack([total - positive, positive]).astype(np.int64)

    return derived(layer, "totals", totals, weights)


def rescaling_of(layer: Layer) -> Rescaling:
    """Return the rescaling of a layer with weights and a bias."""
    x, weights, bias = layer.inputs
    negative, positive = signed_totals(layer, weights)
    zero_point, limits, start = zero_point_of(x), np.iinfo(x.dtype), bias.value.astype(np.int64)
    low, high = limits.min - zero_point, limits.max - zero_point
    sums = Sums(
        start - (zero_point + operand_shift(x.dtype)) * (negative + positive),
        start + low * positive + high * negative,
        start + high * positive + low * negative,
    )
    fast_math = layer.context.config().fast_math
    return plan_rescaling(requantization(layer.node), sums, layer.node.output.dtype, fast_math)


@attrs.frozen(eq=False)
class Panels:
    """Weights [outputs, runs, run], where a run's inputs lie side by side, cut up for `gemm`.

    A weight too large for `dot` leaves a rest, which costs its panel another step at that input.
    Few weights are so far from their zero point, so there are few such steps.
    """

    layer: Layer
    weights: Tensor
    runs: int
    groups: int
    width: int  # A panel's columns. The last of a group overlaps its neighbour.

    @functools.cached_property
    def columns(self) -> Array:
        """The output in each lane, as [panels, vectors, lanes]."""
        lanes, each = target().lanes, self.weights.shape[0] // self.groups
        starts = np.minimum(np.arange(0, each, self.width), each - self.width)
        starts = np.add.outer(each * np.arange(self.groups), starts).ravel()
        within = np.minimum(np.arange(-(-self.width // lanes) * lanes), self.width - 1)
        return np.add.outer(starts, within.reshape(-1, lanes))

    @property
    def run_steps(self) -> int:
        return -(-self.weights.size // (self.weights.shape[0] * self.runs * lane_terms()))

    @functools.cached_property
    def steps(self) -> Array:
        """What each step of each panel reads, as an index into [term, run, step of the run]."""
        count = self.runs * self.run_steps
        if count_terms(self.weights) > 1:
            return derived(self.layer, ("steps", self._layout), self._needed_steps, self.weights)
        return np.tile(np.arange(count), (len(self.columns), 1))

    @functools.cached_property
    def address(self) -> Address:
        steps, panels = self.steps, np.arange(len(self.columns))[:, None]
        return packed(
            self.layer,
            self._layout,
            lambda values: self._lanes(values)[panels, steps],
            self.weights,
        )

    @property
    def _layout(self) -> Hashable:
        return "panels", self.runs, self.groups, self.width

    def _lanes(self, values: Array) -> Array:
        """Return [panels, every possible step, lanes], with a lane's weights as one int32."""
        runs = values.reshape(len(values), self.runs, -1)
        runs = np.pad(runs, ((0, 0), (0, 0), (0, -runs.shape[2] % lane_terms())))
        terms = as_terms(runs, count_terms(self.weights)).view(np.int32)
        rows: Array = np.hstack(list(terms)).reshape(len(values), -1)
        return rows[self.columns.reshape(len(self.columns), -1)].transpose(0, 2, 1)

    def _needed_steps(self, values: Array) -> Array:
        needed = self._lanes(values).any(2)
        count = max(needed.sum(1).max(), 1)
        return np.argsort(~needed, 1, kind="stable")[:, :count]
