"""Each way to install with pip gives an `armnn` command that works outside the checkout.

U17: `import pyarmnn` then prints nothing, and the README's example runs. The adapters take
the names of the real runtimes only when asked, and need neither.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from install import ROOT, build

MEMBERS = [ROOT / "core", *sorted((ROOT / "plugins").iterdir())]
NAMES = ["armnn-suite", "armnn-core", *(member.name for member in MEMBERS[1:])]
README = (ROOT / "README.md").read_text(encoding="utf-8")
EXAMPLE = re.search(r"```python\n(.*?)```", README, re.DOTALL)[1]
SWITCH = """
import importlib.metadata, importlib.util, armnn_adapters
print(importlib.util.find_spec("onnxruntime"))
armnn_adapters.install()
import onnxruntime, tflite_runtime.interpreter
print(importlib.metadata.version("onnxruntime"))
"""


def printed(code, folder):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, stderr=subprocess.STDOUT, text=True)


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
        assert printed("import pyarmnn", scratch) == ""
        assert printed(SWITCH, scratch) == "None\n1.32.0\n"
        assert "[[1., 0.]]" in printed(EXAMPLE, scratch)
