"""The example of docs/memory.md."""

import re
import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "zero_copy.py"


def test_it_follows_the_ball_with_no_copy_and_returns_every_block(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    loaded, *frames, unloaded = capsys.readouterr().out.splitlines()
    assert re.fullmatch(r"The network holds [1-9]\d* blocks", loaded)
    assert frames == [f"Ball at ({20 + 15 * t}, {10 + 10 * t}), 0 bytes copied" for t in range(6)]
    assert unloaded == "Unloaded, it holds 0"
