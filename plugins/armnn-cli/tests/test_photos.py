"""Photos as cameras, scanners and editors save them."""

from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from support.cli.models import echo

# Six flat tiles, each of which fills a JPEG block: any turn or flip moves a colour.
TILES = [[(204, 51, 0), (0, 153, 51), (51, 0, 204)], [(255, 204, 51), (0, 0, 0), (153, 153, 255)]]
PIXELS = np.uint8(TILES).repeat(16, 0).repeat(16, 1)
PHOTO = Image.fromarray(PIXELS)
GREY = PHOTO.convert("L")
SHAPE = (1, *PIXELS.shape)


def orientation(value):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = value
    return exif


def sixteen_bits(dtype):
    return Image.fromarray((np.asarray(GREY, np.uint16) * 257).astype(dtype))


TURNED = PHOTO.transpose(Image.Transpose.ROTATE_90)
JPEG = {"quality": 100, "subsampling": 0}
SAVED = {  # File name: the image, how it is saved, and what it shows.
    "clean.png": (PHOTO, {}, PHOTO),
    "IMG_0001.JPG": (PHOTO, JPEG, PHOTO),
    "été à Paris (2).PNG": (PHOTO, {}, PHOTO),
    "lr=0.1.bmp": (PHOTO, {}, PHOTO),
    "really a png.jpg": (PHOTO, {"format": "PNG"}, PHOTO),
    "no extension": (PHOTO, {"format": "PNG"}, PHOTO),
    "progressive.jpeg": (PHOTO, {"progressive": True, **JPEG}, PHOTO),
    "lossless.webp": (PHOTO, {"lossless": True}, PHOTO),
    "rgba.png": (PHOTO.convert("RGBA"), {}, PHOTO),
    "palette.png": (PHOTO.quantize(6), {}, PHOTO),
    "palette.gif": (PHOTO.quantize(6), {}, PHOTO),
    "palette with alpha.png": (PHOTO.quantize(6), {"transparency": b"\xff\xfe"}, PHOTO),
    "cmyk.jpg": (PHOTO.convert("CMYK"), JPEG, PHOTO),
    "cmyk.tif": (PHOTO.convert("CMYK"), {}, PHOTO),
    "grey.png": (GREY, {}, GREY),
    "grey with alpha.png": (GREY.convert("LA"), {}, GREY),
    "16 bits.png": (sixteen_bits("<u2"), {}, GREY),
    "16 bits.pgm": (sixteen_bits("<u2"), {}, GREY),
    "16 bits big-endian.tiff": (sixteen_bits(">u2"), {}, GREY),
    "turned.jpg": (TURNED, {"exif": orientation(6), **JPEG}, PHOTO),
    "turned.png": (TURNED, {"exif": orientation(6)}, PHOTO),
    "turned.tiff": (TURNED, {"exif": orientation(6)}, PHOTO),
    "upside down.jpg": (PHOTO.rotate(180), {"exif": orientation(3), **JPEG}, PHOTO),
    "mirrored.jpg": (ImageOps.mirror(PHOTO), {"exif": orientation(2), **JPEG}, PHOTO),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_photo_gives_the_pixels_that_it_shows(armnn, name):
    image, options, shown = SAVED[name]
    image.save(name, **options)
    expected = np.asarray(shown.convert("RGB"), int)[None]
    loss = 2 * ("quality" in options)
    np.testing.assert_allclose(armnn.result(echo(SHAPE, "uint8"), name), expected, atol=loss)
    assert armnn.err == ""


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["NHWC", "NCHW"])
@pytest.mark.parametrize(
    ("kind", "options", "expected"),
    [
        (["float32"], "--mean 127.5 --std 127.5", lambda x: x / 127.5 - 1),
        (["float32"], "--mean 1,2,3 --std 2 4 8", lambda x: (x - [1, 2, 3]) / [2, 4, 8]),
        (["float32"], "--mean 0.5 --std 0.25", lambda x: (x / 255 - 0.5) / 0.25),
        (["uint8", 1 / 128, 128], "", lambda x: x),
        (["int8", 1 / 255, -128], "", lambda x: x - 128),
        (["int8", 0.5, 10], "--mean 102 --std 2", lambda x: np.minimum(x - 92, 127)),
    ],
)
def test_pixels_take_the_layout_and_numbers_of_the_input(armnn, axes, kind, options, expected):
    TURNED.save("photo.png", exif=orientation(6))
    wanted = expected(PIXELS[None].astype(float)).transpose(axes)
    found = armnn.result(echo(wanted.shape, *kind), "photo.png", *options.split())
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 32, 48, 1), (1, 1, 32, 48), (1, 32, 48), (32, 48)])
def test_an_input_with_one_channel_gets_grey(armnn, shape):
    PHOTO.save("photo.png")
    found = armnn.result(echo(shape, "uint8"), "photo.png")
    np.testing.assert_array_equal(found, np.reshape(GREY, shape))


def test_a_photo_is_resized_to_fit(armnn):
    PHOTO.save("photo.png")
    found = armnn.result(echo((1, 10, 9, 3), "uint8"), "photo.png")
    np.testing.assert_array_equal(found[0, 2::5, 1::3], TILES)


def test_unscaled_pixels_in_a_float_input_bring_a_warning(armnn):
    PHOTO.save("photo.png")
    np.testing.assert_array_equal(armnn.result(echo(SHAPE), "photo.png")[0], PIXELS)
    assert "give --mean and --std" in armnn.err


@pytest.mark.parametrize(
    ("words", "shape", "cause"),
    [
        ("cut.jpg", SHAPE, "cannot read the image cut.jpg"),
        ("page.jpg", SHAPE, "page.jpg is damaged, or in no format"),
        ("phone.heic", SHAPE, "phone.heic is a HEIC photo"),
        ("float.tif", SHAPE, "32-bit pixels"),
        ("photo.jpg", (1, 640), "shape [1,640] does not hold one image"),
        ("photo.jpg --mean 1,2", SHAPE, "--mean has 2 values"),
        ("photo.jpg --mean grey", SHAPE, "--mean takes a number"),
    ],
)
def test_a_photo_that_cannot_be_used_is_explained(armnn, words, shape, cause):
    PHOTO.save("photo.jpg")
    GREY.convert("F").save("float.tif")
    Path("cut.jpg").write_bytes(Path("photo.jpg").read_bytes()[:-20])
    Path("page.jpg").write_text("<html>404</html>")
    Path("phone.heic").write_bytes(b"\0\0\0\x18ftypheic\0\0\0\0mif1heic")
    assert cause in armnn.refusal("run", echo(shape), "--backends", "CpuRef", "-i", *words.split())
