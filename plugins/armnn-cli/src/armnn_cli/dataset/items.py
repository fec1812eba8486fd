"""The files that a job still has to run."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_ESCAPED = "/"  # Starts a name that is not UTF-8, and so is percent-encoded. No other name can.


class Backlog:
    """Relative paths in order. They lie in a temporary database, as there may be millions."""

    def __init__(self, folder: Path, output: Path, done: Iterable[str]) -> None:
        self._database = sqlite3.connect("")
        run = self._database.executemany
        self._database.execute("CREATE TABLE backlog (item TEXT PRIMARY KEY) WITHOUT ROWID")
        files = _walk(folder, {output.resolve()})
        names = ([_name(file.relative_to(folder))] for file in files)
        self.total = run("INSERT INTO backlog VALUES (?)", names).rowcount
        self.done = run("DELETE FROM backlog WHERE item = ?", ([item] for item in done)).rowcount

    def __iter__(self) -> Iterator[str]:
        return (item for (item,) in self._database.execute("SELECT * FROM backlog ORDER BY item"))

    def close(self) -> None:
        self._database.close()


def locate(folder: Path, item: str) -> Path:
    return folder / (os.fsdecode(unquote_to_bytes(item[1:])) if item[0] == _ESCAPED else item)


def subfolders(folder: Path, output: Path) -> list[str]:
    paths = (Path(entry.path) for entry in _entries(folder))
    return [path.name for path in paths if path.is_dir() and path.resolve() != output.resolve()]


def _name(path: Path) -> str:
    name = path.as_posix()
    return _ESCAPED + quote(os.fsencode(name)) if re.search("[\ud800-\udfff]", name) else name


def _walk(folder: Path, avoided: set[Path]) -> Iterator[Path]:
    """Links are followed, but never in a circle. What cannot be read is an item, to be reported."""
    avoided = avoided | {folder.resolve()}
    for entry in _entries(folder):
        path = Path(entry.path)
        try:
            if entry.is_dir():
                if path.resolve() not in avoided:
                    yield from _walk(path, avoided)
            elif entry.is_file() or not path.exists():
                yield path
        except OSError:
            yield path


def _entries(folder: Path) -> Iterator[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if not entry.name.startswith(".") and entry.name.lower() not in _CLUTTER:
                yield entry
