"""The caches that PyOpenCL and PoCL keep for themselves, which they fail without."""

import functools
import os
import tempfile
from pathlib import Path

from armnn.backend import cache_folder


@functools.cache
def do_without_a_home() -> None:
    """Turn one off and move the other, if the user's cache is unusable. Call before importing."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError):
        os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
        os.environ.setdefault("POCL_CACHE_DIR", str(cache_folder() / "pocl"))
