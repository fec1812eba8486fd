"""Everything that is printed. Names from models and files pass through `plain` on their way."""

import json
import math
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, TypeAlias

import typer
from rich.cells import cell_len, set_cell_size

JsonFlag: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_LEAST_LAST_COLUMN = 24
_LONGEST_NAME = 48
_LONGEST_SIZE = 32  # The formula of an open size can be very long.
_TYPOGRAPHY = "\xa0\u202f\u3000\u200c\u200d"  # Spaces and joiners that ordinary writing needs.


def plain(text: str) -> str:
    """The text with control and direction characters spelt out, so that nothing obeys them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in _TYPOGRAPHY else ascii(c)[1:-1] for c in text)


def show(line: str = "") -> None:
    encoding = sys.stdout.encoding
    print(plain(line).encode(encoding, "backslashreplace").decode(encoding))


def tell(message: str) -> None:
    """Print to standard error, which leaves standard output to the result. Later lines indent."""
    print("armnn:", "\n  ".join(map(plain, message.split("\n"))), file=sys.stderr)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]], cut: bool = True) -> None:
    """Headings that start with ">" align right. `cut` fits the last column to a terminal."""
    cells = [[title.lstrip(">") for title in header]]
    cells += [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if cut and sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - sum(width + 2 for width in widths[:-1])
        widths[-1] = min(widths[-1], max(room, _LEAST_LAST_COLUMN))
    for row in cells:
        show("  ".join(map(_fit, row, widths, header)).rstrip())


def show_json(report: object) -> None:
    print(json.dumps(_finite(report), allow_nan=False))


@contextmanager
def progress_bar(total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Gives the function that advances it. Only a terminal shows it."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=total, completed=done)
        yield lambda count: bar.advance(task, count)


def format_bytes(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 3)
    return f"{count / 1024**power:.1f} {' KMG'[power]}iB" if power else f"{count} B"


def format_shape(shape: Sequence[int | str | None] | None) -> str:
    sizes = ["..."] if shape is None else list(map(_format_size, shape))
    return f"[{','.join(sizes)}]"


def short_name(name: str) -> str:
    """A layer's name for a table. Fusing joins names with "+", and TFLite's converter with ";"."""
    if len(name) <= _LONGEST_NAME:
        return name
    first, *others = re.split("[+;]", name)
    count = f" (+{len(others)})" if others else ""
    room = _LONGEST_NAME - len(count)
    if len(first) > room:  # The names of one model mostly start alike, so keep the end.
        first = "..." + first[3 - room :]
    return first + count


def _format_size(size: int | str | None) -> str:
    text = "?" if size is None else str(size)
    return text if len(text) <= _LONGEST_SIZE else text[: _LONGEST_SIZE - 3] + "..."


def _fit(cell: str, width: int, title: str) -> str:
    if cell_len(cell) > width:
        return set_cell_size(cell, width - 3) + "..."
    padding = " " * (width - cell_len(cell))
    return padding + cell if title.startswith(">") else cell + padding


def _finite(value: Any) -> Any:
    """JSON has no numbers for NaN and the infinities. These strings are what parsers read."""
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value
