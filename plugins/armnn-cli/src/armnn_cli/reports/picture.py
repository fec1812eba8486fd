"""A run's result as a picture: an image-like output, or a mask or boxes over the input."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.analysis.detections import Detection
from armnn_cli.files.framing import Box
from armnn_cli.files.images import Photo, Preparation
from armnn_cli.quantization import to_real
from armnn_cli.terminal import format_shape, plain

_IMAGE_CHANNELS = (1, 3, 4)
_MASK_OPACITY = 0.6
_GOLDEN_ANGLE = 137.508  # Hues this far apart stay distinct for many classes.
_MOST_CAPTION_CHARACTERS = 60


class Drawing(enum.StrEnum):
    AUTO = enum.auto()
    IMAGE = enum.auto()
    MASK = enum.auto()


class Picture(NamedTuple):
    image: Image.Image
    description: str


@dataclass(frozen=True)
class Painter:
    photo: Photo | None  # The input, if that was a picture.
    preparation: Preparation

    def boxes(self, detections: Sequence[Detection]) -> Picture:
        if self.photo is None:
            raise InvalidArgumentError("boxes are drawn over the input; give a picture as --input")
        image, view = self.photo.image.convert("RGB"), self.photo.view
        pen, line = ImageDraw.Draw(image), max(min(image.size) // 200, 1)
        font = ImageFont.load_default(max(7 * line, 11))
        for each in reversed(detections):  # The best comes first, and is drawn on top.
            left, right = (view.left + view.width * x for x in _within_reach(each.box[1::2]))
            top, bottom = (view.top + view.height * y for y in _within_reach(each.box[::2]))
            color = _color(each.class_index + 1)
            pen.rectangle((left, top, right, bottom), outline=color, width=line)
            corner = max(left, 0) + line, max(top, 0) + line
            caption = f"{plain(each.label)[:_MOST_CAPTION_CHARACTERS]} {each.score:.2f}"
            pen.rectangle(pen.textbbox(corner, caption, font), fill=color)
            pen.text(corner, caption, "black", font)
        return Picture(image, f"{len(detections)} box(es) over the input")

    def output(
        self, results: Mapping[str, Array], infos: Mapping[str, TensorInfo], drawing: Drawing
    ) -> Picture:
        """The first output that has a height and a width."""
        for name, array in results.items():
            if (stored := self._as_planes(array)) is not None:
                values = to_real(stored, infos[name].quantization)
                is_indices = stored.dtype.kind != "f" and not infos[name].quantization
                if drawing is Drawing.AUTO:
                    drawing = self._likeliest(stored, values, is_indices)
                if drawing is Drawing.MASK:
                    picture = self._mask(_classes(values, is_indices))
                else:
                    picture = self._image(values)
                return Picture(picture.image, f"the output {name!r} as {picture.description}")
        shapes = ", ".join(f"{name!r} {format_shape(a.shape)}" for name, a in results.items())
        raise InvalidArgumentError(
            f"no output has the shape of one picture ({shapes}); save the outputs as .npz"
        )

    def _as_planes(self, array: Array) -> Array | None:
        """The array as [height, width, channels], if it can be one picture."""
        while array.ndim > 2 and len(array) == 1:
            array = array[0]
        if array.ndim == 2:
            array = array[..., None]
        elif array.ndim == 3 and self._has_channels_first(array):
            array = array.transpose(1, 2, 0)
        is_picture = array.ndim == 3 and array.size and min(array.shape[:2]) > 1
        return array if is_picture else None

    def _has_channels_first(self, array: Array) -> bool:
        first, last = (size in _IMAGE_CHANNELS for size in array.shape[::2])
        if first != last:
            return first
        return self.photo.has_channels_first if self.photo else len(array) < array.shape[2]

    def _likeliest(self, stored: Array, values: Array, is_indices: bool) -> Drawing:
        channels = values.shape[2]
        if channels != 1:
            return Drawing.IMAGE if channels in _IMAGE_CHANNELS else Drawing.MASK
        if is_indices and stored.dtype != np.uint8:
            return Drawing.MASK
        # One plane of probabilities, made from a picture in colour, marks a part of it.
        from_color = self.photo is not None and self.photo.channels > 1
        is_probability = values.min() >= 0 and values.max() <= 1
        return Drawing.MASK if from_color and is_probability else Drawing.IMAGE

    def _image(self, values: Array) -> Picture:
        channels = values.shape[2]
        if channels not in _IMAGE_CHANNELS:
            raise InvalidArgumentError(f"an image cannot have {channels} channels; try --draw mask")
        scaling = self.preparation.scaling
        is_like_input = self.photo is not None and self.photo.channels == channels
        if scaling and is_like_input:
            pixels, meaning = values * scaling.std + scaling.mean, "--mean and --std undone"
        else:
            black, white = _range_of(values[np.isfinite(values)], channels > 1 or is_like_input)
            pixels = (values - black) * (255 / ((white - black) or 1))
            meaning = f"{black:.3g} as black and {white:.3g} as white"
        pixels = np.rint(np.nan_to_num(pixels).clip(0, 255)).astype(np.uint8)
        pixels = self.preparation.reordered(pixels)
        image = Image.fromarray(pixels[..., 0] if channels == 1 else pixels)
        return Picture(image, f"an image, with {meaning}")

    def _mask(self, classes: Array) -> Picture:
        present, indices = np.unique(classes, return_inverse=True)
        palette = np.array([(*_color(each), 255 if each else 0) for each in present.tolist()])
        mask = Image.fromarray(palette.astype(np.uint8)[indices.reshape(classes.shape)])
        if self.photo:
            image, view = self.photo.image.convert("RGB"), self.photo.view
        else:
            image, view = Image.new("RGB", mask.size), Box(0, 0, *mask.size)
        across, down = mask.width / view.width, mask.height / view.height
        whole = Box(
            -view.left * across, -view.top * down, image.width * across, image.height * down
        )
        mask = mask.transform(image.size, Image.Transform.EXTENT, whole.corners)
        image.paste(Image.blend(image, mask.convert("RGB"), _MASK_OPACITY), mask=mask)
        return Picture(image, f"a mask of {np.count_nonzero(present)} class(es) besides class 0")


def _classes(values: Array, is_indices: bool) -> Array:
    """Each pixel's class, from its index, from each class's score, or from one score."""
    if values.shape[2] > 1:
        return np.asarray(values.argmax(2))
    plane = values[..., 0]
    if is_indices:
        return plane.astype(np.int64)
    refuse_if(np.isnan(plane).all(), "the output is all NaN, and marks nothing")
    is_logit = np.nanmin(plane) < 0 or np.nanmax(plane) > 1
    return (plane > (0 if is_logit else 0.5)).astype(np.int64)


def _range_of(finite: Array, is_photo: bool) -> tuple[float, float]:
    """A photo has one of the usual ranges, which it may overshoot. A map, as of depth, has any."""
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
    if not is_photo:
        return (0, 1) if low >= 0 and high <= 1 else (low, high)
    if high > 2:
        return 0, 255
    return (-1, 1) if low < -0.5 else (0, 1)


def _within_reach(edges: Sequence[float]) -> list[float]:
    """A box's two edges in order, and no farther from the picture than Pillow can draw."""
    return sorted(min(max(edge, -1), 2) for edge in edges)


def _color(class_index: int) -> tuple[int, ...]:
    return ImageColor.getrgb(f"hsv({class_index * _GOLDEN_ANGLE % 360:.0f},80%,100%)")
