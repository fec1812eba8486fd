"""The file that holds one model's plans. A missing, damaged or unwritable one only costs time.

It is a series of records, and only grows. A record is a header, facts in JSON, and the blobs that
those list. Its header is written last, so a reader never sees part of a record.
"""

import fcntl
import hashlib
import json
import os
import re
import struct
import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from armnn.backend.cache import cache_folder, is_trusted, is_trusted_folder
from armnn.errors import ReplanError
from armnn.graph import refuse_if

SIZE_VARIABLE = "ARMNN_PLAN_CACHE_BYTES"
_MOST_BYTES, _MOST_FILES = 2**30, 256
_OWN_NAME = r"[0-9a-f]{64}"  # The user may have had a folder of plans already.
_STEP = 2**18  # Small enough to stay in the CPU's cache until its checksum is taken.
_HEADER = struct.Struct("<II")  # The length and the checksum of the facts.


class _Blob(NamedTuple):
    offset: int
    size: int
    checksum: int


def most_bytes() -> int:
    """What all the files may hold."""
    text = os.environ.get(SIZE_VARIABLE, "").strip() or str(_MOST_BYTES)
    refuse_if(not text.isdecimal(), f"{SIZE_VARIABLE} must be a number of bytes, got {text!r}")
    return int(text)


def path_for(key: str) -> Path:
    return cache_folder().absolute() / "plans" / hashlib.sha256(ascii(key).encode()).hexdigest()


class PlanFile:
    """The records that a file had when it was opened. They stay readable if it is removed."""

    def __init__(self, path: Path, mode: int = os.O_RDONLY) -> None:
        self._path = path
        # It holds the model's weights, so only its owner may read it. A pipe must not block.
        self._descriptor = os.open(path, mode | os.O_NONBLOCK, 0o600)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        if not is_trusted(path.parent, os.fstat(self._descriptor)):
            raise PermissionError("another user could have written it")
        self.records: list[Any] = []
        self.blobs: dict[str, _Blob] = {}
        self.size = 0
        self._read_records()

    @classmethod
    @contextmanager
    def appending(cls, path: Path) -> Iterator["PlanFile"]:
        """Raises `OSError` if it cannot be written, or if another process is writing it."""
        path.parent.mkdir(0o755, parents=True, exist_ok=True)
        if not is_trusted_folder(path.parent):
            raise PermissionError("it would never be read")
        file = cls(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW)
        fcntl.flock(file._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            file._read_records()
            yield file
        finally:
            fcntl.flock(file._descriptor, fcntl.LOCK_UN)
        _make_room(path.parent)

    def read(self, name: str) -> bytearray:
        data = bytearray(self.blobs[name].size)
        self.read_into(name, memoryview(data))
        return data

    def read_into(self, name: str, data: memoryview) -> None:
        blob, checksum = self.blobs[name], 0
        with suppress(OSError):
            for start in range(0, blob.size, _STEP):
                part = data[start : start + _STEP]
                count = os.preadv(self._descriptor, [part], blob.offset + start)
                checksum = zlib.crc32(part[:count], checksum)
        if checksum != blob.checksum:
            raise ReplanError("the stored plan is damaged")

    def append(self, facts: object, blobs: Mapping[str, memoryview]) -> None:
        listed = [(name, len(data), zlib.crc32(data)) for name, data in blobs.items()]
        text = json.dumps([facts, listed]).encode()
        os.ftruncate(self._descriptor, self.size)  # An earlier writer may have been killed.
        try:
            with open(self._descriptor, "r+b", closefd=False) as stream:
                stream.seek(self.size + _HEADER.size)
                stream.writelines([text, *blobs.values()])
                stream.seek(self.size)
                stream.write(_HEADER.pack(len(text), self._checksum(text)))
        except BaseException:
            os.ftruncate(self._descriptor, self.size)  # A full disk gets its room back.
            raise
        self._read_records()

    def mark_used(self) -> None:
        """The least recently used go first."""
        with suppress(OSError):
            os.utime(self._descriptor)

    def _read_records(self) -> None:
        while len(header := os.pread(self._descriptor, _HEADER.size, self.size)) == _HEADER.size:
            length, checksum = _HEADER.unpack(header)
            start = self.size + _HEADER.size
            if start + length > os.fstat(self._descriptor).st_size:
                return
            text = os.pread(self._descriptor, length, start)
            if not text or self._checksum(text) != checksum:
                return
            facts, listed = json.loads(text)
            self.records.append(facts)
            self.size = start + length
            for name, size, checksum in listed:
                self.blobs[name] = _Blob(self.size, size, checksum)
                self.size += size

    def _checksum(self, text: bytes) -> int:
        return zlib.crc32(self._path.name.encode() + text)


def _make_room(folder: Path) -> None:
    own = (path for path in folder.iterdir() if re.fullmatch(_OWN_NAME, path.name))
    statuses = {path: path.stat() for path in own}
    room = most_bytes()
    for count, path in enumerate(sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns)):
        room -= statuses[path].st_size
        if room < 0 or count >= _MOST_FILES:
            path.unlink(missing_ok=True)
