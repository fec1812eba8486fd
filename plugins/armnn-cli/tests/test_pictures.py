"""Framing pictures for a model, what its metadata says of them, and drawing its results."""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import onnx
import pytest
from PIL import Image

from support.cli.models import echo, formula, save
from support.guides import tflite_detector
from support.tflite_builder import Model, table

RED, GREEN, BLUE = (255, 0, 0), (0, 255, 0), (0, 0, 255)


@pytest.fixture(autouse=True)
def flag(armnn):
    """120 x 40, with red, green and blue squares from left to right."""
    Image.fromarray(np.uint8([[RED, GREEN, BLUE]]).repeat(40, 0).repeat(40, 1)).save("flag.png")


def drawn(armnn, model, *words, source="flag.png"):
    armnn("run", model, "--backends", "CpuRef", "--input", source, "--output", "out.png", *words)
    with Image.open("out.png", formats=["PNG"]) as image:
        return np.asarray(image)


def changed(picture):
    return (picture != np.asarray(Image.open("flag.png"))).any(2)


def test_a_crop_keeps_the_centre(armnn):
    words = "flag.png", "--fit", "crop"
    model = echo([1, 40, 80, 3], "uint8")
    assert armnn.result(model, *words)[0, 0].argmax(1).tolist() == [0] * 20 + [1] * 40 + [2] * 20
    assert (armnn.result(model, *words, "--crop-fraction", 0.4) == GREEN).all()


def test_a_letterbox_keeps_the_whole_between_bars_and_bgr_swaps_channels(armnn):
    words = "flag.png", "--fit", "letterbox", "--fill", 114, "--bgr"
    (pixels,) = armnn.result(echo([1, 30, 30, 3], "uint8"), *words)
    assert pixels[:, 0].tolist() == [[114] * 3] * 10 + [[*BLUE]] * 10 + [[114] * 3] * 10


def test_a_mean_that_seems_to_be_for_0_to_1_keeps_its_reading_and_says_so(armnn):
    assert armnn.result(echo([1, 5, 9, 3]), "flag.png", "--mean", 0.5, "--std", 1).max() == 254.5
    assert "pixels from 0 to 255" in armnn.err
    assert armnn.result(echo([1, 5, 9, 3]), "flag.png", "--mean", 0.5, "--std", 0.5).max() == 1
    assert not armnn.err


def channel_means(**metadata):
    model = onnx.load(formula(lambda g, x: g.ReduceMax(x, [2, 3], keepdims=0), x=[1, 3, 5, 9]))
    onnx.helper.set_model_props(model, metadata)
    return save(model, "means.onnx")


def top(armnn, model, *words):
    report = armnn.json("run", model, "--backends=CpuRef", "--from-metadata", "-i", *words)
    return [(each["label"], each["score"]) for each in report["top"][0]]


@pytest.mark.parametrize(
    "labels",
    [
        {"names": "{0: 'r', 1: \"g's\", 2: 'b'}"},
        {"id2label": '{"2": "b", "1": "g\'s", "0": "r"}'},
        {"labels": '["r", "g\'s", "b"]'},
        {"classes": "r, g's, b"},
        {"labels": "r\ng's\nb\n"},
    ],
)
def test_onnx_metadata_gives_labels_and_normalisation(armnn, labels):
    model = channel_means(mean="[0, 55, 155]", std="100", **labels)
    assert top(armnn, model, "flag.png") == [("r", pytest.approx(2.55)), ("g's", 2), ("b", 1)]
    assert top(armnn, model, "flag.png", "--std", 255) == [("r", 1), ("g's", 1), ("b", 1)]


def test_the_onnx_standards_own_image_metadata(armnn):
    facts = {"Image.NominalPixelRange": "Normalized_1_1", "Image.BitmapPixelFormat": "Bgr8"}
    Image.new("RGB", (9, 5), RED).save("red.png")
    assert armnn.result(channel_means(**facts), "red.png", "--from-metadata").tolist() == [
        [-1, -1, 1]
    ]
    assert "has no labels" in armnn.refusal("run", channel_means(), "-i=red.png", "--from-metadata")


def tflite_description(mean, std, label_file):
    """By metadata_schema.fbs. A table is a dict by slot, in which a number is one byte."""
    builder = flatbuffers.Builder()

    def build(item):
        if isinstance(item, str):
            return builder.CreateString(item)
        if isinstance(item, np.ndarray):
            return builder.CreateNumpyVector(item)
        if isinstance(item, list):
            only = build(item[0])
            builder.StartVector(4, 1, 4)
            builder.PrependUOffsetTRelative(only)
            return builder.EndVector()
        offsets = {slot: build(each) for slot, each in item.items() if not isinstance(each, int)}
        builder.StartObject(8)
        for slot, each in item.items():
            add = (
                builder.PrependUOffsetTRelativeSlot if slot in offsets else builder.PrependByteSlot
            )
            add(slot, offsets.get(slot, each), 0)
        return builder.EndObject()

    source = {4: [{0: 1, 1: {0: np.float32(mean), 1: np.float32(std)}}]}
    builder.Finish(build({3: [{2: [source], 3: [{6: [{0: label_file, 2: 2}]}]}]}), b"M001")
    return np.frombuffer(builder.Output(), np.uint8)


def test_tflite_metadata_gives_labels_and_normalisation(armnn):
    model = Model()
    model.output(model.apply("REDUCE_MAX", model.input([1, 5, 9, 3]), np.int32([1, 2])))
    description = tflite_description([155, 55, 205], [50], "colours.txt")
    model.root.buffers.append(table("Buffer", data=description))
    last = len(model.root.buffers) - 1
    model.root.metadata = [table("Metadata", name="TFLITE_METADATA", buffer=last)]
    file = io.BytesIO(bytes(model))
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("vocabulary.txt", "x\ny\nz\n")
        archive.writestr("colours.txt", "r\r\ng\r\nb\r\n")
    Path("model.tflite").write_bytes(file.getvalue())
    assert top(armnn, "model.tflite", "flag.png") == [("g", 4), ("r", 2), ("b", 1)]


@pytest.mark.parametrize("shape", [[1, 3, 40, 120], [1, 40, 120, 3]])
@pytest.mark.parametrize("words", ["", "--std 255", "--mean 1,2,3 --std 50 --bgr"])
def test_an_image_comes_out_as_it_went_in(armnn, shape, words):
    assert not changed(drawn(armnn, echo(shape), *words.split())).any()


def test_a_map_of_any_range_is_stretched_from_black_to_white(armnn):
    np.save("depth.npy", np.float32([[[10, 20], [60, np.nan]]]))
    assert drawn(armnn, echo([1, 2, 2]), source="depth.npy").tolist() == [[0, 51], [255, 0]]
    assert "10 as black and 60 as white" in armnn.err


@pytest.mark.parametrize(
    ("segment", "words"),
    [
        (lambda g, x: g.ArgMax(x, axis=1, keepdims=0), []),
        (lambda g, x: g.Concat(x, x, axis=1), []),
        (lambda g, x: g.ReduceMax(g.Slice(x, [1], [3], [1]), [1]), []),
        (lambda g, x: g.Relu(x), ["--draw", "mask"]),
    ],
)
@pytest.mark.parametrize(("fit", "last"), [("stretch", 120), ("letterbox", 120), ("crop", 80)])
def test_a_mask_lies_over_what_it_marks(armnn, segment, words, fit, last):
    """Red is the background, and green and blue are marked."""
    model = formula(segment, x=[1, 3, 60, 60])
    marked = changed(drawn(armnn, model, "--std", 255, "--fit", fit, *words))
    assert marked[:, 41 : last - 1].all()
    assert not marked[:, :39].any() and not marked[:, last + 1 :].any()


def test_a_detectors_boxes_are_listed_and_drawn_on_the_original(armnn):
    model = tflite_detector()
    Path("labels.txt").write_text("cat\ndog\n")
    words = "--fit", "letterbox", "--labels", "labels.txt"
    rows, columns = changed(drawn(armnn, save(model, "ssd.tflite"), *words)).nonzero()
    edges = rows.min(), columns.min(), rows.max(), columns.max()
    assert edges == pytest.approx((8, 60, 32, 119), abs=1)
    words = "run", "ssd.tflite", "--backends=CpuRef", "-i=flag.png", *words, "--min-score", 0.2
    assert [each["label"] for each in armnn.json(*words)["detections"]] == ["dog", "cat"]
    assert "no box" not in armnn.err
    assert armnn.json(*words[:-1], 40)["detections"] == []
    assert "no box scores 40 or more; lower --min-score" in armnn.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--output out.png", "shape of one picture"),
        ("--output out.HEIC", "cannot write .heic"),
        ("--output out.npz --draw mask", "needs --output OUT.png"),
        ("--crop-fraction 0.9", "needs --fit crop"),
        ("--fill 9", "needs --fit letterbox"),
    ],
)
def test_what_cannot_be_drawn_is_refused_and_leaves_no_file(armnn, words, cause):
    words = "run", channel_means(), "--backends=CpuRef", "--input=flag.png", *words.split()
    assert cause in armnn.refusal(*words)
    assert not list(Path().glob("out.*"))


@pytest.mark.parametrize(("name", "start"), [("y.JPG", b"\xff\xd8"), ("y.h5", b"PK"), ("y", b"PK")])
def test_only_a_pictures_suffix_gets_a_picture(armnn, name, start):
    armnn("run", echo([1, 5, 9, 3]), "--backends=CpuRef", "--input=flag.png", "--output", name)
    assert Path(name).read_bytes().startswith(start)
