"""Resize and Upsample: a weighted gather along each axis, or the core's operator if it agrees."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Array, Tensor, positive_axis, refuse_if
from armnn.network import integers
from armnn_onnx._operators.context import Context, choose, require_choice
from armnn_onnx._operators.registry import translates

_Taps: TypeAlias = tuple[Array, Array]  # Source indices and their weights, as [new size, taps].

_NEAREST: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda source: np.ceil(source - 0.5),
    "round_prefer_ceil": lambda source: np.floor(source + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


@attrs.frozen
class _Axis:
    old: int
    new: int
    scale: float
    region: tuple[float, float]

    def sources(self, mode: str) -> Array:
        """Where each output lies in the input, in the float32 that runtimes break ties with."""
        old, new, scale = self.old, self.new, np.float32(self.scale)
        x = np.arange(new, dtype=np.float32)
        centred = (x + 0.5) / scale - 0.5
        start, end = self.region
        stretched = self.scale * old  # The new size before it was rounded.
        cropped = start * (old - 1) + x * (end - start) * (old - 1) / max(new - 1, 1)
        modes = {
            "half_pixel": centred,
            "half_pixel_symmetric": centred + old / 2 * (1 - new / stretched),
            "pytorch_half_pixel": centred * (new > 1),
            "align_corners": x * (old - 1) / max(new - 1, 1),
            "asymmetric": x / scale,
            "tf_half_pixel_for_nn": (x + 0.5) / scale,
            "tf_crop_and_resize": cropped if new > 1 else x + (start + end) * (old - 1) / 2,
        }
        return choose("coordinate_transformation_mode", mode, modes)


def linear_filter(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def cubic_filter(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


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
    require_choice("mode", mode, "nearest", "linear", "cubic")
    coordinates = coordinate_transformation_mode
    if net.opset < 11:
        roi, scales, coordinates = None, roi, "asymmetric"
    crops = coordinates == "tf_crop_and_resize"
    changes = _changes(
        net, x, roi if crops else None, scales, sizes, axes, keep_aspect_ratio_policy
    )
    if not all(axis.new for axis in changes.values()):
        shape = [changes[i].new if i in changes else size for i, size in enumerate(x.shape)]
        return net.full(shape, 0, x.dtype)

    def taps(axis: _Axis) -> _Taps:
        sources = axis.sources(coordinates)[:, None]
        if mode == "nearest":
            rule = nearest_mode if net.opset >= 11 else "ceil" if axis.scale < 1 else "floor"
            indices = choose("nearest_mode", rule, _NEAREST)(sources)
            return indices.clip(0, axis.old - 1).astype(np.int64), np.ones_like(sources)
        squeeze = min(axis.scale, 1) if antialias else 1
        reach = math.ceil((1 if mode == "linear" else 2) / squeeze)
        net.reserve(axis.new, 2 * reach)
        indices = np.floor(sources).astype(np.int64) + np.arange(1 - reach, reach + 1)
        distances = abs(indices - sources) * squeeze
        weights = (
            linear_filter(distances) if mode == "linear" else cubic_filter(distances, cubic_coeff_a)
        )
        if exclude_outside:
            weights *= (indices >= 0) & (indices < axis.old)
        weights /= np.maximum(weights.sum(1, keepdims=True), 1e-30)
        return indices.clip(0, axis.old - 1), weights

    tables = {index: taps(axis) for index, axis in changes.items()}
    result = _by_core_operator(net, x, tables, mode) or _by_gathering(net, x, tables, mode)
    for index, axis in changes.items() if crops else ():
        sources = axis.sources(coordinates)
        inside = net.along(net.constant((sources >= 0) & (sources <= axis.old - 1)), index, x.rank)
        result = net.where(inside, result, net.constant(extrapolation_value, x.dtype))
    return result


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
    factors, news = scales.value.ravel().tolist() if scales else [], integers(sizes)
    refuse_if(bool(factors) == bool(news), "it takes either scales or sizes")
    refuse_if(len(factors or news) != len(axes), f"it takes {len(axes)} scales or sizes")
    if factors:
        refuse_if(not all(0 < factor < math.inf for factor in factors), "scales must be positive")
        net.reserve(int(max(map(operator.mul, factors, olds))))
        news = [int(np.float32(factor) * old) for factor, old in zip(factors, olds, strict=True)]
    else:
        refuse_if(any(new and not old for new, old in zip(news, olds, strict=True)), "it is empty")
        factors = [new / old if old else 1 for new, old in zip(news, olds, strict=True)]
        picks = {"stretch": None, "not_larger": min, "not_smaller": max}
        if pick := choose("keep_aspect_ratio_policy", policy, picks):
            factors = [pick(factors)] * len(axes)
            news = [int(factors[0] * old + 0.5) for old in olds]
    net.reserve(max(news))
    ends = roi.value.ravel().tolist() if roi and roi.size else [0] * len(axes) + [1] * len(axes)
    regions = zip(ends[: len(axes)], ends[len(axes) :], strict=True)
    described = zip(axes, map(_Axis, olds, news, factors, regions), strict=True)
    return {index: axis for index, axis in described if (axis.scale, axis.region) != (1, (0, 1))}


def _by_gathering(net: Context, x: Tensor, tables: dict[int, _Taps], mode: str) -> Tensor:
    dtype = x.dtype
    if mode != "nearest":
        x = net.cast(x, np.promote_types(dtype, np.float32))
    for axis, (indices, weights) in tables.items():
        if mode == "nearest":
            x = net.gather(x, indices[:, 0], axis)
        else:
            shaped = weights.reshape(*weights.shape, *[1] * (x.rank - 1 - axis))
            x = net.sum(net.multiply(net.gather(x, indices, axis), shaped), [axis + 1])
    if x.dtype != dtype and dtype.kind in "iu":
        x = net.clamp(net.unary(ops.UnaryKind.ROUND, x), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return net.cast(x, dtype)


def _by_core_operator(
    net: Context, x: Tensor, tables: dict[int, _Taps], mode: str
) -> Tensor | None:
    """The same as one `Resize`, if some setting of it samples the same places."""
    image_axes = (2, 3) if set(tables) <= {2, 3} else (1, 2)
    simple = mode == "nearest" or (mode == "linear" and x.dtype.kind == "f")
    if x.rank != 4 or not (simple and tables and x.size) or set(tables) - set(image_axes):
        return None
    height, width = (len(tables[i][0]) if i in tables else x.shape[i] for i in image_axes)
    if not height * width:
        return None
    method = ops.ResizeMethod.NEAREST if mode == "nearest" else ops.ResizeMethod.BILINEAR
    for flags in ((False, False), (False, True), (True, False)):
        op = ops.Resize((height, width), method, *flags)
        if all(_samples_alike(op, x.shape[axis], taps) for axis, taps in tables.items()):
            if image_axes == (1, 2):
                return net.apply(op, x)
            return net.channels_first(net.apply(op, net.channels_last(x)))
    return None


def _samples_alike(op: ops.Resize, old_size: int, taps: _Taps) -> bool:
    indices, weights = taps
    lower, _, fraction = op.taps(old_size, len(indices))
    places = (indices * weights).sum(1)
    return indices.shape[1] <= 2 and np.allclose(places, lower + fraction, rtol=3e-7, atol=1e-6)
