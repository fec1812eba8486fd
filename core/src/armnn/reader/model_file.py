"""The bytes of a model, and the constants that stay in them."""

import contextlib
import hashlib
import math
import mmap
import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import ModelFormatError
from armnn.graph import Array, Constant, Shape
from armnn.reader._disk_file import DiskFile


class ModelFile:
    """A file or a bytes object. `data` is for parsing; weights are read when they are packed.

    Reading weights on demand keeps them out of memory, and unlike a lasting map it lets a file
    that was overwritten give an error instead of a crash.
    """

    def __init__(self, source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self.path: Path | None = None
        self._disk: DiskFile | None = None
        self._external: dict[Path, ModelFile] = {}
        if isinstance(source, bytes | bytearray | memoryview):
            self.name = "the model given as bytes"
            self.data = memoryview(bytes(source))
        else:
            self.name = str(Path(source))
            try:
                self.path = Path(source).absolute()
                self._disk = DiskFile(self.path, self.name)
                self.data = self._disk.map()
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", None) or error
                problem = f"cannot read {self.name}: {cause}; check the path"
                if "://" in str(source):
                    problem = f"{source} is an address; download the file, and give its path"
                raise ModelFormatError(problem) from error
        self.size = len(self.data)

    def constant(self, offset: int, shape: Shape, dtype: DTypeLike) -> Constant:
        """The little-endian array that starts at `offset`."""
        dtype = np.dtype(dtype)
        size = math.prod(shape) * dtype.itemsize
        if offset < 0 or min(shape, default=0) < 0 or offset + size > self.size:
            raise ModelFormatError(f"{self.name} is truncated or damaged: a tensor lies outside it")

        def load() -> Array:
            raw = self._read(offset, size)
            return raw != 0 if dtype.kind == "b" else raw.view(dtype.newbyteorder("<"))

        return Constant(shape, dtype, load, f"{self._token}:{offset}:{dtype.str}{shape}")

    def open_external(self, path: str | os.PathLike[str]) -> "ModelFile":
        """Another file that the model draws on. The model's stored plans then depend on it too."""
        path = Path(path).absolute()
        if path not in self._external:
            self._external[path] = ModelFile(path)
        return self._external[path]

    def finish_parsing(self) -> None:
        """Let go of `data`, so that the pages which parsing touched leave memory."""
        if self._disk:
            if isinstance(mapping := self.data.obj, mmap.mmap):
                with contextlib.suppress(OSError):
                    mapping.madvise(mmap.MADV_DONTNEED)
            self.data = memoryview(b"")

    @contextlib.contextmanager
    def _parsing(self) -> Iterator[None]:
        """With stored plans, this may come long after the opening."""
        if self._disk:
            self.data = self._disk.map()
        try:
            yield
        finally:
            self.finish_parsing()

    @cached_property
    def _token(self) -> str:
        """It names the constants. Only with the first is the file known to be worth a checksum."""
        if self._disk is None:
            return os.urandom(16).hex()
        contents = self._disk.stamp._replace(version=None)
        return hashlib.sha256(ascii((self.path, contents)).encode()).hexdigest()

    def _read(self, offset: int, size: int) -> Array:
        if self._disk:
            return self._disk.read(offset, size)
        return np.require(np.frombuffer(self.data, np.uint8, size, offset), requirements="O")
