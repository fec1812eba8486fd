"""The README's first command."""

import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "resnet50.py"


def test_it_names_a_cat_the_backend_and_the_latency():
    result = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    *top_five, backend, latency = result.stdout.splitlines()
    assert len(top_five) == 5
    assert "cat" in top_five[0]
    assert re.fullmatch(r"Backend: (CpuAcc|GpuAcc)", backend)
    assert re.fullmatch(r"Latency: \d+\.\d ms", latency)


def test_a_missing_photo_is_named(tmp_path):
    command = [sys.executable, EXAMPLE, tmp_path / "absent.png"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert "absent.png" in result.stderr
