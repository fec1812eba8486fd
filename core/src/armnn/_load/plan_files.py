"""The files of stored plans. A missing, damaged or unwritable one only costs time."""

import contextlib
import hashlib
import json
import os
import re
import struct
import tempfile
import weakref
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from armnn.backend.cache import cache_folder, is_trusted
from armnn.errors import ReplanError
from armnn.graph import Array, refuse_if

SIZE_VARIABLE = "ARMNN_PLAN_CACHE_BYTES"
_MOST_BYTES, _MOST_FILES = 2**30, 256
_OWN_NAME = r"[0-9a-f]{64}|tmp\w+\.draft"  # The user may have had a folder of plans already.
_STEP = 2**18  # Small enough to stay in the CPU's cache until its checksum is taken.
# A file is data, then JSON, then this: the size and checksum of each.
_TRAILER = struct.Struct("<QIQI")


def most_bytes() -> int:
    """What all the files may hold."""
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(_MOST_BYTES)
    refuse_if(not text.isdecimal(), f"{SIZE_VARIABLE} must be a number of bytes, got {text!r}")
    return int(text)


class PlanFile:
    """It stays open, so it can still be read after another process has replaced it."""

    def __init__(self, path: Path) -> None:
        self._descriptor = descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, descriptor).atexit = False
        status = os.fstat(descriptor)
        if not is_trusted(path.parent, status):
            raise ValueError("another user could have written it")
        trailer = os.pread(descriptor, _TRAILER.size, status.st_size - _TRAILER.size)
        self.nbytes, self._checksum, length, checksum = _TRAILER.unpack(trailer)
        is_whole = self.nbytes + length + _TRAILER.size == status.st_size
        text = os.pread(descriptor, length, self.nbytes) if is_whole else b""
        if not is_whole or zlib.crc32(path.name.encode() + text) != checksum:
            raise ValueError("it is damaged")
        self.facts = json.loads(text)

    def read_into(self, data: Array) -> None:
        checksum = 0
        with contextlib.suppress(OSError):
            for offset in range(0, self.nbytes, _STEP):
                part = data[offset : offset + _STEP].data
                checksum = zlib.crc32(part[: os.preadv(self._descriptor, [part], offset)], checksum)
        if checksum != self._checksum:
            raise ReplanError("the stored plan is damaged")


def find(key: str) -> PlanFile | None:
    try:
        found = PlanFile(_path(key))
    except (OSError, ValueError, struct.error):
        return None
    with contextlib.suppress(OSError):
        os.utime(_path(key))  # The least recently used go first.
    return found


def keep(key: str, write: Callable[[BinaryIO], object]) -> None:
    """`write` writes the data and returns the facts, or None to give up."""
    path = _path(key)
    with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
        # It holds the model's weights, so only its owner may read it.
        descriptor, name = tempfile.mkstemp(dir=path.parent, suffix=".draft")
        cleanup.callback(Path(name).unlink, missing_ok=True)
        with os.fdopen(descriptor, "w+b") as draft:
            if not is_trusted(path.parent, os.fstat(descriptor)):  # It would never be read.
                return
            if (facts := write(draft)) is None:
                return
            size, checksum = draft.tell(), 0
            draft.seek(0)
            while part := draft.read(_STEP):
                checksum = zlib.crc32(part, checksum)
            text = json.dumps(facts, default=int).encode()  # NumPy has integers of its own.
            named = zlib.crc32(path.name.encode() + text)
            draft.write(text + _TRAILER.pack(size, checksum, len(text), named))
        Path(name).replace(path)
        _make_room(path.parent)


def _path(key: str) -> Path:
    return cache_folder() / "plans" / hashlib.sha256(ascii(key).encode()).hexdigest()


def _make_room(folder: Path) -> None:
    own = (path for path in folder.iterdir() if re.fullmatch(_OWN_NAME, path.name))
    statuses = {path: path.stat() for path in own}
    room = most_bytes()
    for count, path in enumerate(sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns)):
        room -= statuses[path].st_size
        if room < 0 or count >= _MOST_FILES:
            path.unlink(missing_ok=True)
