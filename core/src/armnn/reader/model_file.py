"""The bytes of a model, and the constants that stay in them."""

import contextlib
import math
import mmap
import os
import stat
import uuid
import weakref
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import ModelFormatError
from armnn.graph import Array, Constant, Shape

_CHECKSUM_STEP = 2**18  # Small enough to stay in the CPU's cache.


class ModelFile:
    """A file or a bytes object. `data` is for parsing; weights are read when they are packed.

    Reading weights on demand keeps them out of memory, and unlike a lasting map it lets a file
    that was overwritten give an error instead of a crash. When the file's times change, a checksum
    tells whether its contents did.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self._token = uuid.uuid4().hex
        self._checksum: int | None = None
        self.path: Path | None = None
        if isinstance(source, bytes | bytearray | memoryview):
            self.name = "the model given as bytes"
            self.data = memoryview(bytes(source))
            self.size = len(self.data)
            return
        self.path = Path(source)
        self.name = str(self.path)
        try:
            self._open(self.path)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise ModelFormatError(f"cannot read {self.name}: {cause}; check the path") from error

    def constant(self, offset: int, shape: Shape, dtype: DTypeLike) -> Constant:
        """The little-endian array that starts at `offset`."""
        dtype = np.dtype(dtype)
        size = math.prod(shape) * dtype.itemsize
        if offset < 0 or min(shape, default=0) < 0 or offset + size > self.size:
            raise ModelFormatError(f"{self.name} is truncated or damaged: a tensor lies outside it")
        if self.path and self._checksum is None:  # Only now is the file known to be a model.
            self._checksum = self._current_checksum()
            if self._current_version()[:2] != self._version[:2]:  # Written while it was parsed.
                raise self._changed()

        def load() -> Array:
            raw = self._read(offset, size)
            return raw != 0 if dtype.kind == "b" else raw.view(dtype.newbyteorder("<"))

        return Constant(shape, dtype, load, f"{self._token}:{offset}:{dtype.str}{shape}")

    @property
    def fingerprint(self) -> str:
        """The same for the same file in any process. It is empty for bytes, or with no weights."""
        if self.path is None or self._checksum is None:
            return ""
        return repr((str(self.path.absolute()), *self._version[:2], self._checksum))

    def finish_parsing(self) -> None:
        """Let go of `data`, so that the pages which parsing touched leave memory."""
        if self.path:
            if isinstance(mapping := self.data.obj, mmap.mmap):
                with contextlib.suppress(OSError):
                    mapping.madvise(mmap.MADV_DONTNEED)
            self.data = memoryview(b"")

    def _open(self, path: Path) -> None:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ValueError("it is a folder or a device, not a file")
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._version = self._current_version()
        self.size = self._version[0]
        mapped = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ) if self.size else b""
        self.data = memoryview(mapped)

    def _current_version(self) -> tuple[int, int, int]:
        """`cp -p` puts the time of modification back, but nothing can do that to `st_ctime`."""
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _current_checksum(self) -> int:
        checksum = 0
        for offset in range(0, self.size, _CHECKSUM_STEP):
            checksum = zlib.crc32(os.pread(self._descriptor, _CHECKSUM_STEP, offset), checksum)
        return checksum

    def _read(self, offset: int, size: int) -> Array:
        if self.path is None:
            return np.require(np.frombuffer(self.data, np.uint8, size, offset), requirements="O")
        while True:
            trusted = self._version
            raw = self._read_from_disk(offset, size)
            if (version := self._current_version()) == trusted and len(raw) == size:
                return raw
            if version == trusted or not self._is_intact(version):
                raise self._changed()
            self._version = version

    def _changed(self) -> ModelFormatError:
        return ModelFormatError(f"{self.name} has changed since it was opened; load it again")

    def _is_intact(self, version: tuple[int, int, int]) -> bool:
        return version[0] == self.size and self._current_checksum() == self._checksum

    def _read_from_disk(self, offset: int, size: int) -> Array:
        """Fewer bytes, if the file ends sooner."""
        raw, done = np.empty(size, np.uint8), 0
        while done < size and (
            got := os.preadv(self._descriptor, [raw[done:].data], offset + done)
        ):
            done += got
        return raw[:done]
