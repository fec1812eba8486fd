"""Operators on regions of channels-last images."""

from typing import ClassVar

import attrs
import numpy as np

from armnn.graph import Operator, Tensor, refuse_if
from armnn.graph.shapes import differ
from armnn.ops._checks import require_rank
from armnn.ops.pooling import PoolKind
from armnn.ops.window import Pair


@attrs.frozen
class RoiAlign(Operator):
    """x [N, H, W, C], regions [R, 4], int64 images [R] -> [R, *size, C].

    A region is (top, left, height, width), with pixels at whole numbers. It is cut into bins, and
    each bin is sampled `samples` times along each axis, or if that is 0, as often as it is long,
    rounded up. A sample is bilinear, and is 0 from more than a pixel outside the image. MAX takes
    the largest of the samples' weighted corners. A bin without samples is 0.
    """

    kind: PoolKind = attrs.field(converter=PoolKind)
    size: Pair
    samples: int = 0

    MOST_SAMPLES: ClassVar[int] = 1024
    TOO_LARGE: ClassVar[str] = f"a region's bins are NaN, or over {MOST_SAMPLES} pixels long"

    def infer(self, x: Tensor, regions: Tensor, images: Tensor) -> Tensor:
        require_rank(4, input=x)
        require_rank(1, images=images)
        refuse_if(x.dtype.kind != "f" or regions.dtype != x.dtype, "it takes floats of one type")
        refuse_if(images.dtype != np.int64, "the images' numbers must be int64")
        refuse_if(differ(regions.shape, (*images.shape, 4)), "each region needs 4 numbers")
        refuse_if(any(size < 1 for size in (*self.size, *x.shape[1:3])), "an image is empty")
        refuse_if(not 0 <= self.samples <= self.MOST_SAMPLES, f"cannot sample {self.samples} times")
        return x.like((images.shape[0], *self.size, x.shape[3]))
