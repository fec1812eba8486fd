"""Fixtures for every distribution's tests."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpus():
    """The folder of real models named by ARMNN_CORPUS. Tests that need it skip without one."""
    folder = os.environ.get("ARMNN_CORPUS")
    if not folder:
        pytest.skip("ARMNN_CORPUS is not set")
    assert Path(folder).is_dir(), f"ARMNN_CORPUS names {folder}, which is not a folder"
    return Path(folder)
