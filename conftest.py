"""Fixtures for every distribution's tests."""

import fcntl
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
PREPARE = ROOT.parent / "shared" / "models" / "prepare.py"


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models: ARMNN_CORPUS, or else one that `PREPARE` fills, if it is there."""
    if folder := os.environ.get("ARMNN_CORPUS"):
        assert Path(folder).is_dir(), f"ARMNN_CORPUS names {folder}, which is not a folder"
        return Path(folder)
    if not PREPARE.exists():
        pytest.skip("there is no model corpus; set ARMNN_CORPUS to its folder")
    with PREPARE.open() as script:
        fcntl.flock(script, fcntl.LOCK_EX)  # Several workers may arrive at once.
        subprocess.run(["uv", "run", "--script", PREPARE, ROOT / ".corpus"], check=True)
    return ROOT / ".corpus"
