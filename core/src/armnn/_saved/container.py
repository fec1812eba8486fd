"""The layout of a saved network. Every later release must open what this one writes.

All numbers are little-endian:

    8 bytes  the signature
    uint32   the format version
    uint32   the CRC-32 of everything after this field
    uint64   the length of the description
    ...      the description: JSON, in ASCII
    ...      the constants, row-major and end to end, in the order of the description's list

docs/api.md says what the description holds.
"""

import itertools
import json
import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final

from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import Constant
from armnn.reader import ModelFile

SIGNATURE: Final = b"\x89armnn\r\n"
VERSION: Final = 2

_PREFIX = struct.Struct("<8sII")
_LENGTH = struct.Struct("<Q")


def write(path: Path, version: int, description: object, constants: Sequence[Constant]) -> None:
    """A failure leaves any earlier file as it was."""
    text = json.dumps(description, separators=(",", ":"), allow_nan=False).encode()
    arrays = (each.read().astype(each.dtype.newbyteorder("<"), copy=False) for each in constants)
    chunks = itertools.chain([_LENGTH.pack(len(text)), text], (each.tobytes() for each in arrays))
    draft = path.parent / f".{os.urandom(16).hex()}.draft"
    checksum = 0
    try:
        with draft.open("wb") as file:
            try:
                file.seek(_PREFIX.size)
                for chunk in chunks:
                    checksum = zlib.crc32(chunk, checksum)
                    file.write(chunk)
                file.seek(0)
                file.write(_PREFIX.pack(SIGNATURE, version, checksum))
                file.close()
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot write {path}: {error.strerror}; check the path"
        ) from error


def read(file: ModelFile) -> tuple[Any, int]:
    """The description, and the offset of the first constant."""
    _, version, checksum = _PREFIX.unpack_from(file.data)
    if version > VERSION:
        raise UnsupportedError(
            f"{file.name} has format version {version}, and this armnn reads up to {VERSION}; "
            "upgrade armnn-core"
        )
    if version < 1 or zlib.crc32(file.data[_PREFIX.size :]) != checksum:
        raise ValueError("its checksum is wrong")
    (length,) = _LENGTH.unpack_from(file.data, _PREFIX.size)
    start = _PREFIX.size + _LENGTH.size
    return json.loads(bytes(file.data[start : start + length])), start + length
