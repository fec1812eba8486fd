"""docs/operators.md says what the code does today."""

import runpy
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def test_operator_page_is_current():
    """U8: a user can look up what is supported before converting."""
    current = runpy.run_path(str(DOCS / "operators.py"))["page"]()
    written = (DOCS / "operators.md").read_text(encoding="utf-8")
    assert written.splitlines() == current.splitlines(), "run: uv run python docs/operators.py"
