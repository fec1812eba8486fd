"""A file that is no model is called what it is."""

import gzip
import io
import pickle
import tarfile
import zipfile

import numpy as np
import pytest

import armnn


def zipped(member):
    with io.BytesIO() as buffer:
        with zipfile.ZipFile(buffer, "w") as archive:
            archive.writestr(member, b"contents")
        return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "verdict"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\xef\xbb\xbf\r\n<!DOCTYPE html><html>", "HTML page"),
        (zipped("model.tflite"), "zip archive; unpack"),
        (gzip.compress(b"model"), "compressed archive"),
        (tarfile.TarInfo("model.onnx").tobuf(), "tar archive"),
        (zipped("archive/data.pkl"), "PyTorch"),
        (pickle.dumps({}, 2), "PyTorch"),
        (zipped("metadata.json"), "Keras"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b'\x10\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
        (zipped("x.npy"), "NumPy"),
        (b"\xff\xd8\xff\xe0", "an image"),
        (b"404: Not Found", "text"),
        (bytes(range(1, 200)), "not a model in a known format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_error_names_the_file_and_what_it_is(tmp_path, content, verdict):
    """U11."""
    path = tmp_path / "modèle un.onnx"
    path.write_bytes(content)
    with pytest.raises(armnn.ModelFormatError, match=f"modèle un.onnx is .*{verdict}"):
        armnn.load(path)
    with pytest.raises(armnn.ModelFormatError, match=verdict):
        armnn.load(content)


def test_what_is_not_a_file_is_refused(tmp_path):
    with pytest.raises(armnn.ModelFormatError, match="No such file"):
        armnn.load(tmp_path / "absent.tflite")
    with pytest.raises(armnn.ModelFormatError, match="folder"):
        armnn.load(tmp_path)
    with pytest.raises(armnn.InvalidArgumentError, match="path or bytes, not int"):
        armnn.load(3)


@pytest.mark.parametrize("name", ["vww_96_f32.tflite", "magika.onnx"])
def test_the_content_tells_the_format_and_half_a_model_is_refused(corpus, tmp_path, name):
    content, path = (corpus / name).read_bytes(), tmp_path / "model.txt"
    inputs = dict(np.load((corpus / name).with_suffix(".inputs.npz")))
    path.write_bytes(content)
    from_file, from_bytes = (armnn.load(source, ["CpuRef"]) for source in (path, content))
    np.testing.assert_equal(from_file.run(inputs), from_bytes.run(inputs))
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(armnn.ModelFormatError, match=r"model.txt is .*truncated"):
        armnn.load(path)
    np.testing.assert_equal(from_file.run(inputs), from_bytes.run(inputs))
