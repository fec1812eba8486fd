"""Compiled kernels on disk."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """`ARMNN_CACHE_DIR`, or else a folder in the user's cache. It may not exist yet."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "armnn")
    # Unlike Path.expanduser, this does not raise for a user who has no home.
    return Path(os.path.expanduser(os.environ.get("ARMNN_CACHE_DIR") or shared))  # noqa: PTH111


class DiskCache:
    """Bytes by key. Processes may race, entries may be damaged and the folder may be read-only."""

    def __init__(self, name: str) -> None:
        self.folder = cache_folder() / name

    def get(self, key: str) -> bytes | None:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, data = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return data if checksum == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        draft = self.folder / f"{uuid.uuid4().hex}.draft"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(key, data) + data)
            draft.replace(self._path(key))
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _path(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode()).hexdigest()


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
