"""A cache as a model's first process finds it, once the kernels are compiled."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest import mock


@contextmanager
def no_stored_plans() -> Iterator[None]:
    """Inside it, and in its child processes, plans are stored in a new folder."""
    from armnn.backend import cache_folder

    kernels = cache_folder().absolute() / "cpuacc"
    kernels.mkdir(0o755, parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, ARMNN_CACHE_DIR=folder),
    ):
        Path(folder, kernels.name).symlink_to(kernels)
        yield
