"""Every ```python block of the README and the docs runs, and so does each ```sh block of a guide.

A page's blocks run in order as one script, in a folder that `support.guides` lays out.
`<!-- not run: reason -->` on the line above a block leaves it out.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import armnn
from support.guides import lay_out

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(
    r"(?P<excuse><!-- not run: \S[^\n]*-->\s*)?^ *```(?P<language>python|sh)\n(?P<code>.*?)^ *```",
    re.M | re.S,
)
PRINTED = {
    "chat.md": ["Paris", "Rome", "Madrid"],
    "classify.md": ["dog", "Most likely:"],
    "embed.md": ["Best match: Knead the dough"],
    "quantise.md": ["op-1"],
    "switch.md": ["armnn_adapters"],
}


def script_of(text, languages=("python",)):
    """The page's code, each line with the number that it has on the page."""
    script = ""
    for block in BLOCK.finditer(text):
        if block["language"] in languages and not block["excuse"]:
            script += "\n" * (text.count("\n", 0, block.start("code")) - script.count("\n"))
            code = textwrap.dedent(block["code"])
            if block["language"] == "sh":
                code = f"import subprocess; subprocess.run(['sh', '-ec', {code!r}], check=True)\n"
            script += code
    return script


def script_at(page):
    return script_of(read(page), ("python", "sh") if page.parent.name == "guides" else ("python",))


def read(page):
    return page.read_text(encoding="utf-8")


def test_blocks_keep_their_lines_and_an_excuse_covers_one():
    page = (
        "<!-- not run: why -->\n```python\na\n```\n- item\n  ```python\n  b\n  ```\n```sh\nc\n```"
    )
    assert script_of(page) == "\n" * 6 + "b\n"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if script_at(page)], ids=lambda page: page.name
)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    lay_out(tmp_path)
    script = tmp_path / f"page_{page.stem}.py"
    script.write_text(script_at(page), "utf-8")
    ended = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    for words in PRINTED.get(page.name, ()):
        assert words in ended.stdout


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
