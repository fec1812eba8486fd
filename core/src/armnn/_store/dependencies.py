"""The files that a stored plan was made from: the model's, and the source of the code."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from armnn._process import IMPORTED_AT
from armnn.errors import ModelFormatError
from armnn.reader import ModelFile
from armnn.reader._disk_file import DiskFile, Stamp

Stamps = dict[str, Sequence[Any]]  # By a file's path.


class Dependencies:
    """`packages` are the top-level ones whose code may decide a plan."""

    def __init__(self, model: ModelFile, packages: Iterable[str]) -> None:
        self._model, self._packages = model, set(packages)

    def stamp_model(self) -> Stamp:
        """Call it before the model is read, or plans may be stored under later contents."""
        return self._file(str(self._model.path)).stamp

    def beyond(self, records: Sequence[Mapping[str, Any]]) -> dict[str, Stamps]:
        """What this process has used, and the records do not list yet.

        Raises `OSError` if the running code cannot be told from its files.
        """
        modules = [
            module
            for name, module in list(sys.modules.items())
            if name.partition(".")[0] in self._packages
        ]
        sources = {getattr(module, "__file__", None) or "" for module in modules} - {""}
        paths = map(str, [self._model.path, *self._model._external])
        return {
            "sources": _source_stamps(sources - _merged(records, "sources").keys()),
            "files": {path: self._file(path).stamp for path in paths},
        }

    def are_unchanged(self, records: Sequence[Mapping[str, Any]]) -> bool:
        sources, files = _merged(records, "sources"), _merged(records, "files")
        verdicts = (self._file(path).matches(Stamp(*stamp)) for path, stamp in files.items())
        try:
            return _source_stamps(sources) == sources and all(verdicts)
        except (OSError, ModelFormatError):
            return False

    def _file(self, path: str) -> DiskFile:
        file = self._model if path == str(self._model.path) else self._model.open_external(path)
        return cast("DiskFile", file._disk)


def _merged(records: Sequence[Mapping[str, Any]], kind: str) -> Stamps:
    return {path: stamp for record in records for path, stamp in record[kind].items()}


def _source_stamps(paths: Iterable[str]) -> Stamps:
    statuses = {path: os.stat(path) for path in paths}  # noqa: PTH116 - A Path costs as much.
    if any(status.st_ctime_ns >= IMPORTED_AT for status in statuses.values()):
        raise OSError("a source file may be newer than the running code")
    return {path: [status.st_size, status.st_mtime_ns] for path, status in statuses.items()}
