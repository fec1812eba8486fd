"""How a filter moves over an image."""

from __future__ import annotations

import math

import attrs

from armnn import ops
from armnn.graph import Shape
from armnn.sizes import estimate, is_known_shape
from armnn_gpuacc.launch import Divisor


def span(outputs: int, stride: int, taps: int) -> int:
    """How many inputs along an axis so many neighbouring outputs see."""
    return (outputs - 1) * stride + taps


@attrs.frozen
class FilterWindow:
    """Pairs are (vertical, horizontal). The padding after the image follows from `out_size`."""

    image_shape: Shape
    """NHWC, however the image is stored."""
    out_size: Shape
    filter_size: Shape = (1, 1)
    strides: Shape = (1, 1)
    dilations: Shape = (1, 1)
    padding_before: Shape = (0, 0)
    planar: bool = False
    """The image is stored as NCHW."""

    @classmethod
    def of(cls, op: ops.Conv2d, image: Shape, weights: Shape, output: Shape) -> FilterWindow:
        before = tuple(before for before, _ in op.pads)
        return cls(image, output[1:3], weights[1:3], op.strides, op.dilations, before)

    @classmethod
    def of_matrix(cls, rows: int, depth: int) -> FilterWindow:
        return cls((1, 1, rows, depth), (1, rows))

    def __str__(self) -> str:
        parts = {
            "": self.image_shape,
            "filter ": self.filter_size,
            "stride ": self.strides,
            "dilation ": self.dilations,
        }
        return " ".join(name + "x".join(map(str, sizes)) for name, sizes in parts.items())

    @property
    def pixels(self) -> int:
        return self.image_shape[0] * self.out_size[0] * self.out_size[1]

    @property
    def typical_pixels(self) -> int:
        """Those of at least one image, also for a part of a batch that is typically empty."""
        return math.prod(map(estimate, (self.image_shape[0], *self.out_size)))

    @property
    def taps(self) -> int:
        return self.filter_size[0] * self.filter_size[1]

    @property
    def is_pointwise(self) -> bool:
        """Each output pixel sees just the input pixel in its place."""
        steps = (*self.filter_size, *self.strides, *self.padding_before)
        return is_known_shape(steps, (1, 1, 1, 1, 0, 0)) and is_known_shape(
            self.out_size, self.image_shape[1:3]
        )

    @property
    def sizes(self) -> dict[str, int | Divisor]:
        """What kernels/gemm/window.h reads."""
        _, height, width, channels = self.image_shape
        pixel_stride = 1 if self.planar else channels
        return {
            "height": height,
            "width": width,
            "out_height": Divisor(self.out_size[0]),
            "out_width": Divisor(self.out_size[1]),
            "filter_width": Divisor(self.filter_size[1]),
            "stride_y": self.strides[0],
            "stride_x": self.strides[1],
            "dilation_y": self.dilations[0],
            "dilation_x": self.dilations[1],
            "pad_top": self.padding_before[0],
            "pad_left": self.padding_before[1],
            "a_image_stride": height * width * channels,
            "a_y_stride": width * pixel_stride,
            "a_x_stride": pixel_stride,
            "a_channel_stride": height * width if self.planar else 1,
        }
