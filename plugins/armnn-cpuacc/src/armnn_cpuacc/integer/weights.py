"""Lays 8-bit weights out for the integer kernels."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable

import attrs
import numpy as np

from armnn.fixed_point import quantization_of, requantization, zero_point_of
from armnn.graph import Array, Tensor
from armnn.sizes import ceil_div, round_up
from armnn_cpuacc.integer.bias import fitting_bias
from armnn_cpuacc.integer.kernels.rescale import Rescaling
from armnn_cpuacc.integer.kernels.tiles import Broadcasting
from armnn_cpuacc.integer.kernels.vector import (
    lane_terms,
    operand_shift,
    weight_limits,
    weight_type,
)
from armnn_cpuacc.integer.rescaling import Sums, plan_rescaling
from armnn_cpuacc.jit.target import target
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.native.program import Address


def centred(weights: Tensor, values: Array) -> Array:
    """Return the values less their zero points, which takes 9 bits."""
    _, zero_points = quantization_of(weights).arrays(values.ndim)
    return np.asarray(np.subtract(values, zero_points, dtype=np.int16, casting="unsafe"))


def count_terms(layer: Layer, weights: Tensor) -> int:
    """Return how many numbers within `weight_limits` it takes to add up to any centred weight."""
    stored, zero_points = np.iinfo(weights.dtype), quantization_of(weights).zero_points
    least, greatest = weight_limits()
    if least <= stored.min - max(zero_points) and stored.max - min(zero_points) <= greatest:
        return 1

    def count(values: Array) -> Array:
        return np.array(
            [max(math.ceil(values.min() / least), math.ceil(values.max() / greatest), 1)]
        )

    return int(derived(layer, "terms", count, weights)[0])


def as_terms(values: Array, count: int) -> Array:
    """Return `count` arrays that add up to `values`. The first takes as much as it can."""
    terms = np.empty((count, *values.shape), weight_type())
    for term in terms[:-1]:
        term[...] = values.clip(*weight_limits())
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
    key = layout, weights.shape, quantization_of(weights).zero_points, weight_limits()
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
    (x, weights, _), start = layer.inputs, fitting_bias(layer.node)
    assert start is not None
    negative, positive = signed_totals(layer, weights)
    zero_point, limits = zero_point_of(x), np.iinfo(x.dtype)
    low, high = limits.min - zero_point, limits.max - zero_point
    sums = Sums(
        start - (zero_point + operand_shift(x.dtype)) * (negative + positive),
        start + low * positive + high * negative,
        start + high * positive + low * negative,
    )
    fast_math = layer.context.config().fast_math
    return plan_rescaling(requantization(layer.node), sums, layer.node.output.dtype, fast_math)


@attrs.frozen(eq=False)
class BytePanels:
    """Weights [outputs, runs, run], where a run's inputs lie side by side, cut up for `gemm`.

    A weight too large for `dot` leaves a rest, which costs its panel another step at that input.
    Few weights are so far from their zero point, so there are few such steps.
    """

    layer: Layer
    weights: Tensor
    runs: int
    groups: int
    width: int  # A panel's columns. The last of a group overlaps its neighbour.
    tiling: Broadcasting

    @functools.cached_property
    def columns(self) -> Array:
        """The output in each lane, as [panels, vectors, lanes]."""
        lanes, each = target().lanes, self.weights.shape[0] // self.groups
        starts = np.minimum(np.arange(0, each, self.width), each - self.width)
        starts = np.add.outer(each * np.arange(self.groups), starts).ravel()
        within = np.minimum(np.arange(round_up(self.width, lanes)), self.width - 1)
        return np.add.outer(starts, within.reshape(-1, lanes))

    @property
    def run_steps(self) -> int:
        return ceil_div(self.weights.size, self.weights.shape[0] * self.runs * self._step_terms)

    @property
    def _step_terms(self) -> int:
        return self.tiling.depth * lane_terms()

    @functools.cached_property
    def steps(self) -> Array:
        """What each step of each panel reads, as an index into [term, run, step of the run]."""
        count = self.runs * self.run_steps
        if (terms := count_terms(self.layer, self.weights)) > 1:
            needed = functools.partial(self._needed_steps, terms=terms)
            return derived(self.layer, ("steps", self._layout), needed, self.weights)
        return np.tile(np.arange(count), (len(self.columns), 1))

    @functools.cached_property
    def address(self) -> Address:
        steps, panels = self.steps, np.arange(len(self.columns))[:, None]
        terms = count_terms(self.layer, self.weights)

        def pack(values: Array) -> Array:
            return self.tiling.arrange(self._lanes(values, terms)[panels, steps])

        return packed(self.layer, self._layout, pack, self.weights)

    @property
    def _layout(self) -> Hashable:
        return "panels", self.runs, self.groups, self.width, self.tiling

    def _lanes(self, values: Array, terms: int) -> Array:
        """Return [panels, every possible step, column, depth], with a lane as one int32."""
        runs = values.reshape(len(values), self.runs, -1)
        runs = np.pad(runs, ((0, 0), (0, 0), (0, -runs.shape[2] % self._step_terms)))
        lanes = as_terms(runs, terms).view(np.int32)
        rows: Array = np.hstack(list(lanes)).reshape(len(values), -1, self.tiling.depth)
        return rows[self.columns.reshape(len(self.columns), -1)].swapaxes(1, 2)

    def _needed_steps(self, values: Array, terms: int) -> Array:
        needed = self._lanes(values, terms).any((2, 3))
        count = max(needed.sum(1).max(), 1)
        return np.argsort(~needed, 1, kind="stable")[:, :count]
