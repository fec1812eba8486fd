"""An open file whose contents must stay those that it was opened with."""

import mmap
import os
import stat
import time
import weakref
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armnn.errors import ModelFormatError
from armnn.graph import Array

_CHECKSUM_STEP = 2**18  # Small enough to stay in the CPU's cache.
_COARSEST_CLOCK = 3 * 10**9  # Nanoseconds. Some file systems keep times to within two seconds.


class _Version(NamedTuple):
    size: int
    modified: int
    changed: int  # `cp -p` puts the time of modification back, but nothing can do that to this.
    inode: int


class Stamp(NamedTuple):
    """What tells a file's contents in any process."""

    size: int
    modified: int
    checksum: int
    version: list[int] | None  # If no later write can leave that the same, it spares the checksum.


class DiskFile:
    """When the file's times change, a checksum tells whether its contents did."""

    def __init__(self, path: Path, name: str) -> None:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("it is a folder or a device, not a file")
        self._name, self._descriptor = name, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._version = self._current_version()
        self._stamp: Stamp | None = None
        self.size = self._version.size

    @property
    def stamp(self) -> Stamp:
        if self._stamp is None:
            version = self._version
            is_settled = time.time_ns() - version.changed > _COARSEST_CLOCK
            checksum = self._current_checksum()
            now = self._current_version()
            if (now.size, now.modified) != (version.size, version.modified):
                raise self._changed()
            settled = list(version) if is_settled else None
            self._stamp = Stamp(version.size, version.modified, checksum, settled)
        return self._stamp

    def matches(self, earlier: Stamp) -> bool:
        """Whether it has the contents that another process saw."""
        if self._stamp is None and earlier.version == list(self._version):
            self._stamp = earlier
        return self.stamp._replace(version=None) == earlier._replace(version=None)

    def map(self) -> memoryview:
        self._require_intact()
        mapped = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) if self.size else b""
        return memoryview(mapped)

    def read(self, offset: int, size: int) -> Array:
        while True:
            trusted = self._version
            raw = self._read_at_most(offset, size)
            if self._current_version() != trusted:
                self._require_intact()
            elif len(raw) == size:
                return raw
            else:
                raise self._changed()

    def _require_intact(self) -> None:
        version = self._current_version()
        if version == self._version:
            return
        if version.size != self.size or self._current_checksum() != self.stamp.checksum:
            raise self._changed()
        self._version = version

    def _changed(self) -> ModelFormatError:
        return ModelFormatError(f"{self._name} has changed since it was opened; load it again")

    def _current_version(self) -> _Version:
        status = os.fstat(self._descriptor)
        return _Version(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)

    def _current_checksum(self) -> int:
        checksum = 0
        for offset in range(0, self.size, _CHECKSUM_STEP):
            checksum = zlib.crc32(os.pread(self._descriptor, _CHECKSUM_STEP, offset), checksum)
        return checksum

    def _read_at_most(self, offset: int, size: int) -> Array:
        raw, done = np.empty(size, np.uint8), 0
        while done < size:
            count = os.preadv(self._descriptor, [raw[done:].data], offset + done)
            if not count:
                break
            done += count
        return raw[:done]
