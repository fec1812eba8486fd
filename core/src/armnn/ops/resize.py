"""Resampling channels-last images."""

from enum import auto

import attrs
import numpy as np

from armnn.graph import Array, Operator, Tensor, refuse_if
from armnn.ops._checks import Choice, require_rank, require_real
from armnn.ops.window import Pair


class ResizeMethod(Choice):
    NEAREST = auto()
    BILINEAR = auto()


@attrs.frozen
class Resize(Operator):
    """x [N, H, W, C] -> [N, *size, C]."""

    size: Pair
    method: ResizeMethod = attrs.field(default=ResizeMethod.BILINEAR, converter=ResizeMethod)
    align_corners: bool = False
    half_pixel_centers: bool = False

    @property
    def label(self) -> str:
        return f"Resize{self.method.title()}"

    def infer(self, x: Tensor) -> Tensor:
        require_rank(4, input=x)
        refuse_if(any(size < 1 for size in (*self.size, *x.shape[1:3])), "an image is empty")
        if self.method is ResizeMethod.BILINEAR:
            require_real(x)
        return x.like((x.shape[0], *self.size, x.shape[3]))

    def taps(self, old_size: int, new_size: int) -> tuple[Array, Array, Array]:
        """Along one axis: each output's two source indices, and the weight of the second.

        Every backend samples from these tables, so they agree at ties. For NEAREST the two
        indices are the same.
        """
        ends = int(self.align_corners and new_size > 1)
        scale = np.float32(old_size - ends) / np.float32(new_size - ends)
        centre = np.float32(0.5 * self.half_pixel_centers)
        source = (np.arange(new_size, dtype=np.float32) + centre) * scale
        if self.method is ResizeMethod.NEAREST:
            source = np.floor(source.astype(np.float64) + 0.5 * self.align_corners)
        else:
            source -= centre
        source = source.clip(0, old_size - 1).astype(np.float32)
        lower = np.floor(source)
        return lower.astype(np.int64), np.ceil(source).astype(np.int64), source - lower
