"""Fitting a picture to an input of another size."""

import enum
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from PIL import Image

Size: TypeAlias = tuple[int, int]  # Width and height.


class Fit(enum.StrEnum):
    STRETCH = enum.auto()
    CROP = enum.auto()
    LETTERBOX = enum.auto()


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float

    @property
    def corners(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.left + self.width, self.top + self.height


@dataclass(frozen=True)
class Framing:
    fit: Fit = Fit.STRETCH
    crop_fraction: float = 1  # Of the largest crop's sides.
    fill: int = 0  # The grey of a letterbox's bars.

    def apply(self, image: Image.Image, size: Size) -> Image.Image:
        bilinear = Image.Resampling.BILINEAR
        if self.fit is not Fit.LETTERBOX:
            return image.resize(size, bilinear, self.view(image.size, size).corners)
        left, top, width, height = _inside_bars(image.size, size)
        bars = (self.fill, self.fill, self.fill, 255)[: len(image.getbands())]
        framed = Image.new(image.mode, size, bars)
        framed.paste(image.resize((width, height), bilinear), (left, top))
        return framed

    def view(self, picture: Size, size: Size) -> Box:
        """What an input of this size sees, in the picture's pixels. Any bars lie outside it."""
        width, height = picture
        if self.fit is Fit.STRETCH:
            return Box(0, 0, width, height)
        if self.fit is Fit.LETTERBOX:
            left, top, inner_width, inner_height = _inside_bars(picture, size)
            across, down = width / inner_width, height / inner_height
            return Box(-left * across, -top * down, size[0] * across, size[1] * down)
        crop_width = min(width, height * size[0] / size[1]) * self.crop_fraction
        crop_height = min(height, width * size[1] / size[0]) * self.crop_fraction
        return Box((width - crop_width) / 2, (height - crop_height) / 2, crop_width, crop_height)


def _inside_bars(picture: Size, size: Size) -> tuple[int, int, int, int]:
    """Where the picture lies in a letterbox: its left, top, width and height."""
    scale = min(size[0] / picture[0], size[1] / picture[1])
    width, height = (max(round(side * scale), 1) for side in picture)
    return (size[0] - width) // 2, (size[1] - height) // 2, width, height
