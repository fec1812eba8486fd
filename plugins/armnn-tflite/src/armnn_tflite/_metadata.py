"""What TFLite's metadata tools add to a model: a description, and a zip archive of files."""

import io
import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress

from armnn.errors import ModelFormatError
from armnn.graph import Limits
from armnn.reader import ModelFile
from armnn_tflite._format.flatbuffer import (
    BYTE,
    STRING,
    UBYTE,
    UNUSED,
    FlatBuffer,
    Layout,
    table,
    tables,
    vector,
)

# The part of metadata_schema.fbs that tells how to prepare an input and name the classes.
_NORMALIZATION = 1  # The one kind of process unit whose options are read.
_LABEL_FILES = (2, 3)  # Labels along an axis, and labels of values.
_UNIT = Layout(kind=UBYTE, options=table(Layout(mean=vector("f"), std=vector("f"))))
_FILE = Layout(name=STRING, description=UNUSED, kind=BYTE)
_TENSOR = Layout(
    name=UNUSED,
    description=UNUSED,
    dimension_names=UNUSED,
    content=UNUSED,
    process_units=tables(_UNIT),
    stats=UNUSED,
    files=tables(_FILE),
)
_SUBGRAPH = Layout(name=UNUSED, description=UNUSED, inputs=tables(_TENSOR), outputs=tables(_TENSOR))
_MODEL = Layout(name=UNUSED, description=UNUSED, version=UNUSED, subgraphs=tables(_SUBGRAPH))


def packed_files(file: ModelFile, limits: Limits) -> dict[str, str | bytes]:
    """Each file by its name: text for a `.txt` file, otherwise bytes."""
    try:
        archive = zipfile.ZipFile(file.path or io.BytesIO(file.data.obj))
    except zipfile.BadZipFile:
        return {}
    with archive:
        size = sum(entry.file_size for entry in archive.infolist())
        limits.check("tensor_bytes", size, f"the files packed into {file.name}")
        files = {name: archive.read(name) for name in archive.namelist()}
    return {
        name: data.decode("utf-8-sig", errors="replace") if name.endswith(".txt") else data
        for name, data in files.items()
    }


def described_facts(metadata: Mapping[str, str | bytes]) -> dict[str, str | bytes]:
    """The first input's `mean` and `std` as JSON, and the first output's `labels`, if described."""
    facts: dict[str, str | bytes] = {}
    description = metadata.get("TFLITE_METADATA")
    if not isinstance(description, bytes):
        return facts
    with suppress(ModelFormatError):  # The model runs without its description.
        for subgraph in FlatBuffer(memoryview(description), "").root(_MODEL).subgraphs[:1]:
            for unit in (unit for tensor in subgraph.inputs for unit in tensor.process_units):
                if unit.kind == _NORMALIZATION and unit.options:
                    facts.setdefault("mean", json.dumps(unit.options.mean))
                    facts.setdefault("std", json.dumps(unit.options.std))
            for file in (file for tensor in subgraph.outputs for file in tensor.files):
                if file.kind in _LABEL_FILES and file.name in metadata:
                    facts.setdefault("labels", metadata[file.name])
    return facts
