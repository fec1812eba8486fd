"""Photos, as the tensors that an input takes."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.files.framing import Box, Framing, Size
from armnn_cli.quantization import from_real
from armnn_cli.terminal import format_shape

# Pillow knows more formats, but some of those start other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF", "JPEG2000")
_OTHER_PICTURES = (".dng", ".exr", ".heic", ".heif", ".ico", ".jxl", ".pcx", ".psd", ".svg", ".tga")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}  # By number of channels.


@dataclass(frozen=True)
class Scaling:
    """A model sees `(pixel - mean) / std`, with pixels from 0 to 255."""

    mean: Sequence[float]
    std: Sequence[float]


@dataclass(frozen=True)
class Preparation:
    scaling: Scaling | None
    framing: Framing
    bgr: bool

    def reordered(self, pixels: Array) -> Array:
        """From RGB to the model's order of channels, or back."""
        channels = pixels.shape[-1]
        return pixels[..., [2, 1, 0, 3][:channels]] if self.bgr and channels > 1 else pixels


class Photo(NamedTuple):
    """A picture as it was given, and how an input takes it."""

    image: Image.Image
    view: Box
    channels: int
    has_channels_first: bool


class _ImageLayout(NamedTuple):
    axes: str  # A letter for each axis: batch (n), height, width and channels.
    size: Size
    channels: int


def read_image(path: Path, info: TensorInfo, preparation: Preparation) -> Array:
    """The image upright, fitted to the input's size, in its layout and number format."""
    image = _decode(path)
    axes, size, channels = _layout(path, info, image)
    image = preparation.framing.apply(image.convert(_MODES[channels]), size)
    pixels = preparation.reordered(np.atleast_3d(np.asarray(image)))
    values = _scale(pixels, info, preparation.scaling)
    if "c" not in axes:
        values = values[..., 0]
    elif axes.endswith("chw"):
        values = values.transpose(2, 0, 1)
    return np.ascontiguousarray(values[None] if "n" in axes else values)


def read_photo(path: Path, info: TensorInfo, framing: Framing) -> Photo:
    image = _decode(path)
    axes, size, channels = _layout(path, info, image)
    return Photo(image, framing.view(image.size, size), channels, axes.endswith("chw"))


def image_format(path: Path) -> str | None:
    """The format that a file's suffix asks for, if that is a picture's."""
    suffix = path.suffix.lower()
    refuse_if(suffix in _OTHER_PICTURES, f"armnn cannot write {suffix} pictures; write a .png")
    wanted = Image.registered_extensions().get(suffix)
    return wanted if wanted in _FORMATS else None


def encode_image(image: Image.Image, path: Path) -> bytes:
    buffer = io.BytesIO()
    try:
        image.save(buffer, image_format(path))
    except (OSError, ValueError) as error:
        raise InvalidArgumentError(f"cannot write {path} ({error}); write a .png") from error
    return buffer.getvalue()


def _decode(path: Path) -> Image.Image:
    try:
        with Image.open(path, formats=_FORMATS) as image:
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _with_eight_bits(image)
    except UnidentifiedImageError as error:
        is_heic = path.suffix.lower() in (".heic", ".heif")
        refuse_if(is_heic, f"{path} is a HEIC photo, which armnn cannot decode; export it as JPEG")
        raise InvalidArgumentError(
            f"{path} is damaged, or in no format that armnn reads; "
            "give a JPEG, PNG, BMP, TIFF or WebP image, .npy, .npz, or numbers in .txt or .csv"
        ) from error
    except Exception as error:  # Each decoder fails in ways of its own.
        raise InvalidArgumentError(f"cannot read the image {path}: {error}") from error


def _with_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        # Pillow's own conversion would clip to 255.
        return Image.fromarray(np.rint(np.asarray(image) / 257).astype(np.uint8))
    refuse_if(image.mode in ("I", "F"), "32-bit pixels have no set range; save it with 8 or 16")
    if image.mode == "CMYK" and (inks := image.info.get("icc_profile")):
        from PIL import ImageCms

        screen = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(inks), screen, "CMYK", "RGB").apply(image)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _layout(path: Path, info: TensorInfo, image: Image.Image) -> _ImageLayout:
    shape = info.shape or ()
    for axes in ("nhwc", "nchw", "hwc", "nhw", "chw", "hw"):
        sizes = dict(zip(axes, shape, strict=False))
        # Without a channel axis, a short or unknown side is likelier to be something else.
        has_room = "c" in axes or all((sizes.get(side) or 0) > 4 for side in "hw")
        fits = sizes.get("c", 1) in _MODES and sizes.get("n") in (1, None) and has_room
        if len(axes) == len(shape) and fits:
            size = sizes["w"] or image.width, sizes["h"] or image.height
            return _ImageLayout(axes, size, sizes.get("c") or 1)
    raise InvalidArgumentError(
        f"{path} is an image, but an input of shape {format_shape(info.shape)} does not hold one "
        "image of 1, 3 or 4 channels; give it an array, or give its sizes with --shape"
    )


def _scale(pixels: Array, info: TensorInfo, scaling: Scaling | None) -> Array:
    if scaling is None:
        if info.dtype == np.uint8:
            return pixels
        if info.dtype == np.int8:
            return (pixels.astype(np.int16) - 128).astype(np.int8)
        if info.dtype.kind == "f":
            warnings.warn(
                "pixels go in as 0 to 255; if the model expects another range, give --mean and "
                "--std (127.5 for both gives -1 to 1)",
                stacklevel=1,
            )
        return from_real(pixels, info)
    takes_pixels = info.dtype.kind != "f" and not info.quantization
    refuse_if(takes_pixels, f"the input takes plain {info.dtype} pixels; drop --mean and --std")
    channels = pixels.shape[-1]
    for flag, values in (("--mean", scaling.mean), ("--std", scaling.std)):
        wrong = len(values) not in (1, channels)
        refuse_if(wrong, f"{flag} has {len(values)} values, and the input {channels} channel(s)")
    mean, std = np.array(scaling.mean, np.float32), np.array(scaling.std, np.float32)
    return from_real((pixels - mean) / std, info)
