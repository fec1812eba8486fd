"""Weights in safetensors files, as constants that are read when a backend packs them."""

import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 - It teaches NumPy, and so safetensors, about bfloat16.
import numpy as np
from safetensors import SafetensorError, safe_open

from armnn import ModelFormatError, UnsupportedError
from armnn.graph import Array, Constant, Shape
from armnn_generate._folder import Folder

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_DTYPES = {"F32": np.float32, "BF16": np.float32, "F16": np.float16}
_SLAB = 1 << 21  # Weights.


class _Entry(NamedTuple):
    path: Path
    shape: Shape
    dtype: str


def shard_names(folder: Folder) -> list[str]:
    """The files of the folder's checkpoint, if it has one."""
    if folder.has(_SINGLE):
        return [_SINGLE]
    if not (index := folder.settings(_INDEX)):
        return []
    if not isinstance(places := index.get("weight_map"), dict):
        raise folder.damaged(_INDEX, "it has no weight_map")
    names = sorted(set(map(str, places.values())))
    for name in names:
        if not folder.has(name):
            raise folder.missing(f"shard {name!r}")
    return names


class Checkpoint:
    """Making one checks every shard's header."""

    def __init__(self, folder: Folder, names: list[str]) -> None:
        shards = list(filter(None, map(folder.find, names)))
        self._folder, self._token = folder, uuid.uuid4().hex
        self._versions = {path: path.stat().st_mtime_ns for path in shards}
        self._entries: dict[str, _Entry] = {}
        self._constants: dict[str, Constant] = {}  # A tied embedding is then examined once.
        for path in shards:
            with self._open(path) as file:
                for name in file.keys():  # noqa: SIM118 - It is not iterable.
                    header = file.get_slice(name)
                    self._entries[name] = _Entry(
                        path, tuple(header.get_shape()), header.get_dtype()
                    )

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def constant(self, name: str, shape: Shape) -> Constant:
        """Float16 stays so. The others are float32."""
        if (entry := self._entries.get(name)) is None:
            raise self._folder.missing(f"weight {name!r}")
        if entry.dtype not in _DTYPES:
            raise UnsupportedError(f"{name!r} is of {entry.dtype}; use the model's float weights")
        if entry.shape != shape:
            raise ModelFormatError(
                f"{name!r} of {self._folder.name} has shape {entry.shape}, and config.json "
                f"implies {shape}; take both files from the same model"
            )

        def read() -> Array:
            with self._open(entry.path) as file:
                return np.asarray(file.get_tensor(name))

        if name not in self._constants:
            dtype = np.dtype(_DTYPES[entry.dtype])
            self._constants[name] = Constant(shape, dtype, read, f"{self._token}:{name}")
        return self._constants[name]

    def slabs(self, names: Iterable[str]) -> Iterator[Array]:
        """The rows of these matrices, a few at a time. An embedding alone can take gigabytes."""
        for name in names:
            path, (rows, width), _ = self._entries[name]
            step = max(_SLAB // width, 1)
            for first in range(0, rows, step):
                with self._open(path) as file:
                    slab = np.asarray(file.get_slice(name)[first : min(first + step, rows)])
                yield slab

    @contextmanager
    def _open(self, path: Path) -> Iterator[Any]:
        """A file that stayed open would keep all that was read of it in memory."""
        try:
            if path.stat().st_mtime_ns != self._versions[path]:
                raise ModelFormatError(f"{path} has changed since it was opened; load it again")
            with safe_open(path, "numpy") as file:
                yield file
        except (SafetensorError, OSError) as error:
            raise self._folder.damaged(path.name, error) from error
