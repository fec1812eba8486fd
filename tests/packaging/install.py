"""`install.py FOLDER[EXTRAS]...`: build these distributions' wheels, and install them here."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(folder, out):
    subprocess.run(["uv", "build", "--quiet", "--wheel", ROOT / folder, "-o", out], check=True)
    (wheel,) = Path(out).glob("*.whl")
    return wheel


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        arguments = []
        for index, request in enumerate(sys.argv[1:]):
            folder, extras = re.fullmatch(r"([^\[]+)(.*)", request).groups()
            wheel = build(folder, Path(scratch, str(index)))
            arguments += [f"{wheel}{extras}", "--reinstall-package", wheel.name.split("-")[0]]
        command = ["uv", "pip", "install", "--quiet", "--python", sys.executable, *arguments]
        subprocess.run(command, check=True, cwd=scratch)
