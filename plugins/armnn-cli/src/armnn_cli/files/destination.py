"""The files that a command writes."""

from collections.abc import Iterable
from pathlib import Path

from armnn.graph import refuse_if


def check_destinations(wanted: Iterable[Path | None], read: Iterable[Path | None]) -> None:
    """Refuse before the work starts what cannot be written, or would overwrite the user's data."""
    taken = {path.resolve() for path in read if path}
    for path in filter(None, wanted):
        refuse_if(path.is_dir(), f"{path} is a folder; name a file to write")
        refuse_if(not path.parent.is_dir(), f"cannot write {path}: make its folder first")
        refuse_if(path.resolve() in taken, f"this command already uses {path}; write another file")
        taken.add(path.resolve())
