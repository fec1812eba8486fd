"""The files, such as labels, that TFLite's metadata tools append to a model as a zip archive."""

import io
import zipfile

from armnn.graph import Limits
from armnn.reader import ModelFile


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
