"""Resize and Upsample: a weighted gather along each axis, or the core's operator if it agrees."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Tensor, positive_axis, refuse_if
from armnn.network import integers
from armnn.ops import UnaryKind
from armnn.sizes import at_least, ceil_div, estimate, is_known_to_be, is_open
from armnn_onnx._dtypes import DType
from armnn_onnx._operators.context import Context, require_choice
from armnn_onnx._operators.registry import translates

_SIMPLE = 2**10  # A scale such as 1/3 or 0.3 is a fraction with no larger a denominator.
_SMALL = 2**22  # Below this, float32 cannot round a quotient of integers past a whole number.
_TIE = 1e-6  # A rounded scale misses the middle of two pixels. ONNX Runtime allows it this much.
_COORDINATES = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"),
    *("tf_half_pixel_for_nn", "tf_crop_and_resize"),
)
# The core operator's (align_corners, half_pixel_centers), by the coordinates that they give.
_PLAIN, _CENTERS, _CORNERS = (False, False), (False, True), (True, False)
_CORE_FLAGS = {
    "asymmetric": _PLAIN,
    "half_pixel": _CENTERS,
    "half_pixel_symmetric": _CENTERS,
    "pytorch_half_pixel": _CENTERS,
    "align_corners": _CORNERS,
}


class _Scale(NamedTuple):
    """A fraction, since either part may be an open size."""

    numerator: int
    denominator: int

    @property
    def shrinks(self) -> bool:
        return self.numerator < self.denominator

    def tensor(self, net: Context) -> Tensor:
        return net.divide(*(_real(net, part) for part in self))


@attrs.frozen
class _Axis:
    old: int
    new: int
    scale: _Scale
    region: tuple[float, float]

    @property
    def is_exact(self) -> bool:
        """Whether the new size needed no rounding, in any run."""
        return is_known_to_be(self.new * self.scale.denominator, self.old * self.scale.numerator)

    def sources(self, net: Context, coordinates: str) -> Tensor:
        """Where each output lies in the input, in the float32 that runtimes break ties with."""
        x, scale = net.arange(self.new, np.float32), self.scale.tensor(net)
        if coordinates in ("align_corners", "tf_crop_and_resize"):
            return self._between_corners(net, x)
        if coordinates == "asymmetric":
            return net.divide(x, scale)
        centres = net.divide(net.add(x, 0.5), scale)
        if coordinates == "tf_half_pixel_for_nn":
            return centres
        if coordinates == "pytorch_half_pixel" and self.new == 1:
            return x
        sources = net.subtract(centres, 0.5)
        if coordinates != "half_pixel_symmetric" or self.is_exact:
            return sources
        uncovered = net.subtract(self.old, net.divide(self.new, scale))
        return net.add(sources, net.multiply(uncovered, 0.5))

    def _between_corners(self, net: Context, x: Tensor) -> Tensor:
        start, end = self.region
        last = _real(net, self.old - 1)
        offsets = net.multiply(net.multiply(x, end - start), last)
        offsets = net.divide(offsets, net.maximum(_real(net, self.new - 1), 1))
        return net.add(offsets, net.multiply(last, start))


@attrs.frozen(kw_only=True)
class _Sampling:
    mode: str
    coordinates: str
    nearest_mode: str  # Empty before opset 11, when the scale decided it.
    antialias: bool
    cubic_a: float
    exclude_outside: bool

    def sources(self, net: Context, axis: _Axis) -> Tensor:
        if self.coordinates == "tf_crop_and_resize" and axis.new == 1:
            middle = net.multiply(_real(net, axis.old - 1), sum(axis.region) / 2)
            return net.reshape(middle, (1,))
        return axis.sources(net, self.coordinates)

    def nearest(self, net: Context, axis: _Axis) -> Tensor:
        """The index that each output copies."""
        rule = self.nearest_mode or ("ceil" if axis.scale.shrinks else "floor")
        sources = self.sources(net, axis)
        if rule == "ceil":
            whole = net.unary(UnaryKind.CEIL, sources)
        elif rule == "floor":
            whole = net.floor(sources)
        else:
            below = net.floor(sources)
            threshold = 0.5 + _TIE if rule == "round_prefer_floor" else 0.5 - _TIE
            is_past = net.less(threshold, net.subtract(sources, below))
            whole = net.add(below, net.cast(is_past, np.float32))
        return net.limit(net.cast(whole, np.int64), 0, axis.old - 1)

    def taps(self, net: Context, axis: _Axis, dtype: DType) -> tuple[Tensor, Tensor]:
        """Source indices and their weights, as [new size, taps]."""
        scale = axis.scale if self.antialias and axis.scale.shrinks else _Scale(1, 1)
        reach = ceil_div((1 if self.mode == "linear" else 2) * scale.denominator, scale.numerator)
        sources = net.unsqueeze(net.cast(self.sources(net, axis), dtype), 1)
        first = net.subtract(net.cast(net.floor(sources), np.int64), reach - 1)
        indices = net.add(first, net.arange(2 * reach))
        distances = net.absolute(net.subtract(net.cast(indices, dtype), sources))
        weights = self._filter(net, net.multiply(distances, net.cast(scale.tensor(net), dtype)))
        inside = net.limit(indices, 0, axis.old - 1)
        if self.exclude_outside:
            weights = net.where(net.equal(inside, indices), weights, 0)
        totals = net.maximum(net.sum(weights, [1], keep_dims=True), 1e-30)
        return inside, net.divide(weights, totals)

    def _filter(self, net: Context, distances: Tensor) -> Tensor:
        if self.mode == "linear":
            return net.maximum(net.subtract(1, distances), 0)
        a = self.cubic_a
        near = net.polynomial(distances, [a + 2, -(a + 3), 0, 1])
        far = net.polynomial(distances, [a, -5 * a, 8 * a, -4 * a])
        return net.where(net.less(distances, 1), near, net.where(net.less(distances, 2), far, 0))

    def core_flags(self, net: Context, axis: _Axis) -> list[tuple[bool, bool]]:
        """The settings with which the core's operator samples the same places along an axis."""
        if self.mode == "nearest":
            return self._nearest_flags(net, axis)
        flags = _CORE_FLAGS.get(self.coordinates)
        if self.mode != "linear" or not flags or (self.antialias and axis.scale.shrinks):
            return []
        if self.coordinates == "pytorch_half_pixel" and axis.new == 1:
            return [_CORNERS]
        return [flags] if flags == _CORNERS or axis.is_exact else []

    def _nearest_flags(self, net: Context, axis: _Axis) -> list[tuple[bool, bool]]:
        centred = _CORE_FLAGS.get(self.coordinates) == _CENTERS and "round" in self.nearest_mode
        floored = self.coordinates == "asymmetric" and self.nearest_mode in ("floor", "")
        # float32 divides by a power of two exactly, so each pixel is just repeated.
        is_doubling = any(is_known_to_be(axis.new, axis.old * 2**power) for power in range(1, 8))
        if is_doubling and axis.is_exact and (centred or floored):
            return [_PLAIN, _CENTERS]
        indices = self.nearest(net, axis)
        if not indices.is_constant:
            return []

        def agrees(flags: tuple[bool, bool]) -> bool:
            op = ops.Resize((axis.new, axis.new), ops.ResizeMethod.NEAREST, *flags)
            return np.array_equal(op.taps(axis.old, axis.new)[0], indices.value)

        return list(filter(agrees, (_PLAIN, _CENTERS, _CORNERS)))


def _real(net: Context, size: int) -> Tensor:
    if is_open(size):
        return net.scalar(size, np.float32)
    return net.constant(float(size), np.float32)


@translates("Resize")
def resize(
    net: Context,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    antialias: int = 0,
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
) -> Tensor:
    coordinates = coordinate_transformation_mode
    require_choice("mode", mode, "nearest", "linear", "cubic")
    require_choice("coordinate_transformation_mode", coordinates, *_COORDINATES)
    rules = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"
    require_choice("nearest_mode", nearest_mode, *rules)
    require_choice(
        "keep_aspect_ratio_policy", keep_aspect_ratio_policy, "stretch", "not_larger", "not_smaller"
    )
    if net.opset < 11:  # Its second input was the scales, and it had only one way to sample.
        roi, scales = None, roi
        coordinates, nearest_mode = "asymmetric", ""
    crops = coordinates == "tf_crop_and_resize"
    changes = _changes(
        net, x, roi if crops else None, scales, sizes, axes, keep_aspect_ratio_policy
    )
    if not all(axis.new for axis in changes.values()):
        shape = [changes[i].new if i in changes else size for i, size in enumerate(x.shape)]
        return net.zeros(shape, x.dtype)
    sampling = _Sampling(
        mode=mode,
        coordinates=coordinates,
        nearest_mode=nearest_mode,
        antialias=bool(antialias),
        cubic_a=cubic_coeff_a,
        exclude_outside=bool(exclude_outside),
    )
    blends = mode != "nearest"
    values = net.cast(x, np.promote_types(x.dtype, np.float32)) if blends else x
    result = _by_core_operator(net, values, changes, sampling)
    result = result or _by_gathering(net, values, changes, sampling)
    if blends and x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        result = net.clamp(net.unary(UnaryKind.ROUND, result), limits.min, limits.max)
    result = net.cast(result, x.dtype)
    return _extrapolated(net, result, changes, sampling, extrapolation_value) if crops else result


def _extrapolated(
    net: Context, y: Tensor, changes: dict[int, _Axis], sampling: _Sampling, value: float
) -> Tensor:
    """`y`, with `value` wherever a crop reaches outside the input."""
    for index, axis in changes.items():
        sources = sampling.sources(net, axis)
        is_inside = net.equal(net.limit(sources, 0, axis.old - 1), sources)
        y = net.where(net.along(is_inside, index, y.rank), y, net.constant(value, y.dtype))
    return y


@translates("Upsample")
def upsample(
    net: Context, x: Tensor, scales: Tensor | Sequence[float], *, mode: str = "nearest"
) -> Tensor:
    scales = scales if isinstance(scales, Tensor) else net.constant(scales, np.float32)
    return resize(Context(net.network, 10, 1), x, scales, mode=mode)


def _changes(
    net: Context,
    x: Tensor,
    roi: Tensor | None,
    scales: Tensor | None,
    sizes: Tensor | None,
    axes: Sequence[int],
    policy: str,
) -> dict[int, _Axis]:
    """The axes that do not stay as they are."""
    axes = [positive_axis(axis, x.rank) for axis in axes or range(x.rank)]
    olds = [x.shape[axis] for axis in axes]
    factors = scales.value.ravel().tolist() if scales else []
    news = integers(sizes)
    refuse_if(bool(factors) == bool(news), "it takes either scales or sizes")
    refuse_if(len(factors or news) != len(axes), f"it takes {len(axes)} scales or sizes")
    if factors:
        refuse_if(not all(0 < factor < math.inf for factor in factors), "scales must be positive")
        ratios = list(map(_fraction, factors))
        news = list(map(_scaled, olds, ratios))
    else:
        # A batch that keeps its size is worth a guard. Other axes seldom do by chance.
        pairs = zip(axes, olds, news, strict=True)
        news = [old if axis == 0 and new == old else new for axis, old, new in pairs]
        ratios = list(map(_ratio, olds, news))
        if policy != "stretch":
            ratio = _extreme(ratios, least=policy == "not_larger")
            top, bottom = ratio
            ratios = [ratio] * len(axes)
            news = [(2 * old * top + bottom) // (2 * bottom) for old in olds]
    ends = roi.value.ravel().tolist() if roi and roi.size else [0] * len(axes) + [1] * len(axes)
    regions = zip(ends[: len(axes)], ends[len(axes) :], strict=True)
    described = zip(axes, map(_Axis, olds, news, ratios, regions), strict=True)
    return {
        index: axis
        for index, axis in described
        if not is_known_to_be(*axis.scale) or axis.region != (0, 1)
    }


def _fraction(factor: float) -> _Scale:
    """The simple fraction that a float32 stands for, or else its own value."""
    simple = Fraction(factor).limit_denominator(_SIMPLE)
    if np.float32(simple) == factor:
        return _Scale(simple.numerator, simple.denominator)
    return _Scale(*factor.as_integer_ratio())


def _scaled(size: int, scale: _Scale) -> int:
    """`floor(size * scale)`, as runtimes work it out in float32.

    Integer arithmetic gives the same number for all but huge sizes, and keeps an open size open.
    """
    fraction = Fraction(*scale)
    factor = np.float32(fraction)
    # A factor any lower than this may round a whole product down to the float below.
    is_close = Fraction(float(factor)) > fraction * (1 - Fraction(1, 2**25))
    if is_close and scale.numerator < _SIMPLE**2 and size * scale.numerator < _SMALL:
        return size * scale.numerator // scale.denominator
    # Otherwise, imitate the rounding of the product with the factor's exact value.
    top, bottom = float(factor).as_integer_ratio()
    if bottom < _SMALL**2 and size < _SMALL and size * top < _SMALL * bottom:
        return (size * top + _half_of_last_place(size * top)) // bottom
    return int(factor * int(size))


def _half_of_last_place(product: int) -> int:
    """The most that float32 adds, when it rounds a product of a size and a significand."""
    return at_least(product, 2**24) + sum(
        at_least(product, 2**power) * 2 ** (power - 25) for power in range(25, 46)
    )


def _ratio(old: int, new: int) -> _Scale:
    if is_known_to_be(old, new):
        return _Scale(1, 1)
    refuse_if(old == 0, "it is empty")
    return _Scale(new, old)


def _extreme(scales: Sequence[_Scale], *, least: bool) -> _Scale:
    best = scales[0]
    for scale in scales[1:]:
        if (scale.numerator * best.denominator < best.numerator * scale.denominator) == least:
            best = scale
    return best


def _by_gathering(
    net: Context, x: Tensor, changes: dict[int, _Axis], sampling: _Sampling
) -> Tensor:
    if sampling.mode == "nearest":
        for index, axis in changes.items():
            x = net.gather(x, sampling.nearest(net, axis), index)
        return x
    # Single elements are slow to pick, so the last axis has its turn while there are the fewest.
    grows = not any(estimate(axis.new) < estimate(axis.old) for axis in changes.values())
    for index, axis in sorted(changes.items(), reverse=grows):
        indices, weights = (net.transpose(t, (1, 0)) for t in sampling.taps(net, axis, x.dtype))
        weights = net.reshape(weights, (*weights.shape, *[1] * (x.rank - 1 - index)))
        x = net.sum(net.multiply(net.gather(x, indices, index), weights), [index])
    return x


def _by_core_operator(
    net: Context, x: Tensor, changes: dict[int, _Axis], sampling: _Sampling
) -> Tensor | None:
    """The same as one `Resize`, if some setting of it samples the same places."""
    image_axes = (2, 3) if set(changes) <= {2, 3} else (1, 2)
    is_nearest = sampling.mode == "nearest"
    if x.rank != 4 or not changes or set(changes) - set(image_axes):
        return None
    if any(x.shape[i] == 0 for i in image_axes):
        return None
    first, *others = (sampling.core_flags(net, axis) for axis in changes.values())
    flags = next((each for each in first if all(each in other for other in others)), None)
    if flags is None:
        return None
    height, width = (changes[i].new if i in changes else x.shape[i] for i in image_axes)
    method = ops.ResizeMethod.NEAREST if is_nearest else ops.ResizeMethod.BILINEAR
    op = ops.Resize((height, width), method, *flags)
    if image_axes == (1, 2):
        return net.apply(op, x)
    return net.channels_first(net.apply(op, net.channels_last(x)))
