"""Finding the reader for a file, or else saying what the file is."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

from armnn._load.model import Model
from armnn.errors import ArmnnError, InvalidArgumentError, ModelFormatError
from armnn.plugin import Registry
from armnn.reader import IModelReader, ModelFile, ReadOptions

if TYPE_CHECKING:
    from armnn.network import Network

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview

_HEAD_BYTES = 1024
_EXPORT = "export it to ONNX or TFLite first"
_UNPACK = "unpack it, and give the model inside"
_PYTORCH = "a PyTorch file; export the model with torch.onnx.export first"
# What a file starts with -> what it is, and what to do. The first match counts.
_LOOKALIKES = {
    rb"\Z": "empty; download or export it again",
    rb"(\xef\xbb\xbf)?version https://git-lfs": "a Git LFS pointer; fetch it with `git lfs pull`",
    rb"(\xef\xbb\xbf)?\s*<": "an HTML page or other markup; download the raw file, not its page",
    rb"PK.*(\.pkl|/version|/byteorder|\.format_version)": _PYTORCH,
    rb"PK.*(metadata\.json|config\.json|\.weights\.h5)": f"a Keras model; {_EXPORT}",
    rb"PK.*\.npy|\x93NUMPY": "a NumPy data file; give it as an input, and a model as the model",
    rb"\0{0,3}PK[\x03\x05]": f"a zip archive; {_UNPACK}",
    rb"\x1f\x8b|BZh|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!": f"a compressed archive; {_UNPACK}",
    rb".{257}ustar": f"a tar archive; {_UNPACK}",
    rb"\x89HDF": f"a Keras (HDF5) model; {_EXPORT}",
    rb"\x80[\x02-\x05]": f"a pickle, probably {_PYTORCH}",
    rb".{4}\0{4}\{": f"a safetensors file, which has weights but no graph; {_EXPORT}",
    rb"\x7fELF": "native code; if `armnn compile` made it, open it with armnn.load_compiled",
    rb"GGUF": f"a GGUF model; {_EXPORT}",
    rb"\x89PNG|\xff\xd8\xff|GIF8|BM": "an image; give it as an input, and a model as the model",
    rb".{4}ARMN": "a network saved by Arm NN; load the TFLite or ONNX file that it was made from",
    rb".{4}ORTM": "in ONNX Runtime's own format; load the .onnx file that it was made from",
    rb".{4}TFL3": "a TFLite model; install armnn-tflite",
    rb"\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a\x42]": "an ONNX model; install armnn-onnx",
    rb"[\t\n\r -~]+\Z": "text; if it is an error message, download the model again",
}


def is_source(model: object) -> TypeGuard[Source]:
    return isinstance(model, str | os.PathLike | bytes | bytearray | memoryview)


def open_model(
    source: Source, options: ReadOptions, registry: Registry, own: IModelReader
) -> Model:
    """Find the file's reader, and put the reading off.

    `own` reads saved networks, and is asked before the plugins' readers.
    """
    if not is_source(source):
        raise InvalidArgumentError(f"a model is a path or bytes, not {type(source).__name__}")
    file = ModelFile(source)
    with file._parsing():
        reader = _reader_for(file, registry, own)
    repeatable = file if file.path and reader.is_repeatable else None
    parse = partial(_parse, file, reader, options)
    return Model(parse, file.name, options.limits, repeatable, options.signature)


def _parse(file: ModelFile, reader: IModelReader, options: ReadOptions) -> Network:
    try:
        with file._parsing():
            network = reader.read(file, options)
    except ArmnnError:
        raise
    except Exception as error:
        raise ModelFormatError(
            f"{file.name} is truncated or damaged ({type(error).__name__}: {error}); "
            "download or export it again"
        ) from error
    network.source = file.name
    return network


def _reader_for(file: ModelFile, registry: Registry, own: IModelReader) -> IModelReader:
    faults = ""
    for reader in (own, *registry.readers.values()):
        try:
            if reader.recognizes(file):
                return reader
        except Exception as error:  # Another reader may yet know the file.
            faults += f"\nThe reader {reader.format_name!r} failed on it with {error!r}"
    raise ModelFormatError(f"{file.name} is {_identify(file, registry)}{registry.skipped}{faults}")


def _identify(file: ModelFile, registry: Registry) -> str:
    head = bytes(file.data[:_HEAD_BYTES])
    for pattern, verdict in _LOOKALIKES.items():
        if re.match(pattern, head, re.DOTALL):
            return verdict
    formats = ", ".join(registry.readers) or "none installed"
    return f"damaged, or not a model in a known format ({formats}); download or export it again"
