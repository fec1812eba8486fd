"""Every ```python block of the README and the docs runs, and every link between pages holds.

A page's blocks run in order as one script, in a folder that holds `model.tflite` and `model.onnx`:
tiny classifiers from the input `image` (NHWC and NCHW, 32 by 32 by 3) to ten `scores`.
`<!-- not run: reason -->` on the line above a block leaves it out.
"""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import armnn
from support.classifiers import onnx_classifier, tflite_classifier

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?P<excuse><!-- not run: \S[^\n]*-->\s*)?^ *```python\n(?P<code>.*?)^ *```", re.M | re.S
)


def script_of(text):
    """The page's code, each line with the number that it has on the page."""
    script = ""
    for block in BLOCK.finditer(text):
        if not block["excuse"]:
            script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n"))
            script += textwrap.dedent(block["code"])
    return script


def read(page):
    return page.read_text(encoding="utf-8")


def test_blocks_keep_their_lines_and_an_excuse_covers_one():
    page = (
        "<!-- not run: why -->\n```python\na\n```\n- item\n  ```python\n  b\n  ```\n```sh\nc\n```"
    )
    assert script_of(page) == "\n" * 6 + "b\n"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_of(read(page))], ids=lambda page: page.name
)
def test_the_code_runs(page, tmp_path):
    (tmp_path / "model.tflite").write_bytes(tflite_classifier())
    (tmp_path / "model.onnx").write_bytes(onnx_classifier())
    (script := tmp_path / f"page_{page.stem}.py").write_text(script_of(read(page)), "utf-8")
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", read(page), flags=re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_public_name_is_in_the_reference():
    reference = "".join(read(ROOT / f"docs/{name}.md") for name in ("api", "plugins", "memory"))
    reference += read(ROOT / "docs/reliability.md")
    kinds = armnn.Session, armnn.Runtime, armnn.IDeviceBackend
    members = [name for kind in kinds for name in dir(kind) if not name.startswith("_")]
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", reference))))
    assert {*armnn.__all__, *members} - words == set()
