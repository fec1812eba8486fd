"""Compiled kernels on disk."""

import contextlib
import functools
import hashlib
import os
import stat
import warnings
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    """`ARMNN_CACHE_DIR`, or else a folder in the user's cache. It may not exist yet."""
    shared = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "armnn")
    try:
        return Path(os.environ.get("ARMNN_CACHE_DIR") or shared).expanduser()
    except RuntimeError:  # This user has no home.
        return Path(os.environ.get("TMPDIR") or "/tmp", f"armnn-{os.geteuid()}")


class DiskCache:
    """Bytes by key. Processes may race, entries may be damaged and the folder may be read-only.

    Entries are native code, so one that another user could have written counts as missing.
    """

    def __init__(self, name: str) -> None:
        self.folder = cache_folder() / name

    def get(self, key: str) -> bytes | None:
        try:
            # Judge the open file, since its name may pass to another. A pipe must not block.
            with os.fdopen(os.open(self._path(key), os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                if not is_trusted(self.folder, os.fstat(file.fileno())):
                    _warn_once(self.folder, "is open to other users, so kernels are compiled again")
                    return None
                content = file.read()
        except OSError:
            return None
        checksum, data = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return data if checksum == _checksum(key, data) else None

    def put(self, key: str, data: bytes) -> None:
        draft = self.folder / f"{os.urandom(16).hex()}.draft"
        try:
            self.folder.mkdir(0o755, parents=True, exist_ok=True)
            draft.touch(0o644, exist_ok=False)
            draft.write_bytes(_checksum(key, data) + data)
            draft.replace(self._path(key))
        except OSError as error:
            with contextlib.suppress(OSError):
                draft.unlink()
            problem = f"cannot be written ({error.strerror}), so every start compiles again"
            _warn_once(self.folder, problem)

    def _path(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode()).hexdigest()


def is_trusted(folder: Path, entry: os.stat_result) -> bool:
    return is_trusted_folder(folder) and _is_safe(entry, stat.S_IWGRP | stat.S_IWOTH)


def is_trusted_folder(folder: Path) -> bool:
    """It may belong to a group, as a container's volume does: each entry has an owner."""
    return _is_safe(folder.stat(), stat.S_IWOTH)


@functools.cache
def _warn_once(folder: Path, problem: str) -> None:
    warnings.warn(
        f"the kernel cache {str(folder)!r} {problem}; "
        "set ARMNN_CACHE_DIR to a folder that only you can write to",
        RuntimeWarning,
        stacklevel=2,
    )


def _is_safe(status: os.stat_result, forbidden_modes: int) -> bool:
    is_owner_safe = status.st_uid in (os.geteuid(), 0) or status.st_uid == _installer()
    return is_owner_safe and not status.st_mode & forbidden_modes


def _installer() -> int:
    """Whoever installed this package is trusted too, since its code already runs."""
    return Path(__file__).stat().st_uid


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
