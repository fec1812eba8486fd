"""Each way to install with pip gives an `armnn` command that works outside the checkout."""

import subprocess
import sys
import tempfile
from pathlib import Path

from install import ROOT, build

MEMBERS = [ROOT / "core", *sorted((ROOT / "plugins").iterdir())]
NAMES = ["armnn-suite", "armnn-core", *(member.name for member in MEMBERS[1:])]

with tempfile.TemporaryDirectory() as scratch:
    pip = [sys.executable, "-m", "pip", "--quiet"]
    ways = {
        "a folder": [ROOT],
        "a git URL": [f"git+{ROOT.as_uri()}"],
        "wheels": [build(member, Path(scratch, member.name)) for member in MEMBERS],
    }
    if not (ROOT / ".git").exists():
        del ways["a git URL"]
    for way, arguments in ways.items():
        print(f"Installing from {way}", flush=True)
        subprocess.run([*pip, "--quiet", "uninstall", "--yes", *NAMES], check=True)
        subprocess.run([*pip, "install", "--no-compile", *arguments], check=True)
        command = [Path(sys.executable).with_name("armnn"), "backends"]
        listing = subprocess.check_output(command, cwd=scratch, text=True)
        assert all(name in listing for name in ("CpuRef", "CpuAcc", "GpuAcc")), listing
        assert "skipped" not in listing.lower(), listing
