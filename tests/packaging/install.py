"""`install.py [--lowest] FOLDER[EXTRAS]...`: build these distributions' wheels, and install them.

Those of ours that they depend on come too. `--lowest` takes the oldest libraries that they allow.
"""

import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(folder, out):
    subprocess.run(["uv", "build", "--quiet", "--wheel", ROOT / folder, "-o", out], check=True)
    (wheel,) = Path(out).glob("*.whl")
    return wheel


def requirements(folder, extras):
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    optional = (project["optional-dependencies"][extra] for extra in re.findall(r"\w+", extras))
    return [each for group in (project["dependencies"], *optional) for each in group]


def install(requests, lowest, scratch):
    wanted = [re.fullmatch(r"([^\[]+)(.*)", request).groups() for request in requests]
    arguments = []
    for index, (folder, extras) in enumerate(wanted):  # It grows.
        wheel = build(folder, Path(scratch, str(index)))
        arguments += [f"{wheel}{extras}", "--reinstall-package", wheel.name.split("-")[0]]
        for requirement in requirements(folder, extras):
            if ours := re.match(r"armnn-\w+", requirement):
                sibling = "core" if ours[0] == "armnn-core" else f"plugins/{ours[0]}"
                wanted += [] if sibling in dict(wanted) else [(sibling, "")]
            elif lowest:
                arguments.append(re.sub(r"[>~]=", "==", requirement))
    command = ["uv", "pip", "install", "--quiet", "--python", sys.executable, *arguments]
    subprocess.run(command, check=True, cwd=scratch)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        lowest = sys.argv[1] == "--lowest"
        install(sys.argv[1 + lowest :], lowest, scratch)
