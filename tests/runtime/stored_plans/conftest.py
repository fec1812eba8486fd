"""A cache of plans for each test."""

import pytest

from armnn._store import dependencies
from armnn.backend import cache_folder
from support.stored_plans import write_model


@pytest.fixture
def plans(tmp_path, monkeypatch):
    """An empty folder of plans, beside the usual kernels."""
    (kernels := cache_folder() / "cpuacc").mkdir(0o755, parents=True, exist_ok=True)
    (tmp_path / "cpuacc").symlink_to(kernels.absolute())
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    # uv links equal files together, so installing anything makes our sources look newly changed.
    monkeypatch.setattr(dependencies, "IMPORTED_AT", 2**63)
    return tmp_path / "plans"


@pytest.fixture
def model(tmp_path, plans):
    return write_model(tmp_path / "model.onnx")
