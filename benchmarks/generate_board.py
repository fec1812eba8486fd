"""The emulated cycles of a reply on a Raspberry Pi 5, beside onnxruntime-genai's.

    python benchmarks/generate_board.py smollm2_q4 [--write]

Emulation is slow, so the reply is short. The script also runs on the board, with `--engine`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from engines import CPU_BACKENDS
from generate import ours, peer
from report import DOCS, replace_section, table

PROMPT, NEW_TOKENS = list(range(100, 132)), 3

_ENGINES = {"armnn": ours, "onnxruntime-genai": peer}


def reply(name: str, folder: Path) -> None:
    """On a board, `getpgid` prints the cycle counter."""
    engine = _ENGINES[name](folder, 1)
    list(engine([1, 2], 2))
    os.getpgid(0)
    for _ in engine(PROMPT, NEW_TOKENS):
        os.getpgid(0)


def count(folder: Path) -> list[tuple[float, float]]:
    """For each engine, the millions of cycles of the first token and of the last."""
    import board

    from armnn_generate import Generator

    if problem := board.missing():
        sys.exit(problem)
    with board.compiling_for("pi5"), Generator(folder, CPU_BACKENDS, threads=1) as generator:
        generator.logits(PROMPT)
    counts = []
    with tempfile.TemporaryDirectory() as root:
        packages = [str(board.PROJECT / "plugins/armnn-generate"), "onnxruntime-genai"]
        boards = board.Boards(Path(root), packages)
        for name in _ENGINES:
            command = boards.python("pi5", __file__, folder, "--engine", name, counts=True)
            cycles = np.diff(list(map(int, subprocess.check_output(command).split()))) / 1e6
            counts.append((cycles[0], cycles[-1]))
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--engine", choices=_ENGINES, help=argparse.SUPPRESS)
    parser.add_argument("--write", action="store_true", help="put the table in the docs")
    given = parser.parse_args()
    if given.engine:
        reply(given.engine, given.folder)
        return
    titles = f"First token, after {len(PROMPT)}", "A later token"
    pairs = zip(titles, *count(given.folder), strict=True)
    rows = [[title, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"] for title, a, b in pairs]
    print(text := table(["Millions of emulated cycles", *_ENGINES, "Ratio"], rows))
    if given.write:
        replace_section(DOCS / "generate.md", "pi5", text)


if __name__ == "__main__":
    main()
