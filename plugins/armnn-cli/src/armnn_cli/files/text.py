"""Reading a text file."""

from pathlib import Path

from armnn import InvalidArgumentError


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError as error:
        raise InvalidArgumentError(f"{path} is not UTF-8 text; save it again as UTF-8") from error
