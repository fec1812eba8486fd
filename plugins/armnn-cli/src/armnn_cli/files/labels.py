"""Label files, and the classes that score highest."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.files.text import read_lines
from armnn_cli.quantization import to_real
from armnn_cli.terminal import format_shape

_TOP = 5
_INDEXED = re.compile(r"""\{?\s*["']?(\d{1,9})["']?(?:\s*[:,;=)]|\.\s|\s+-\s|\s)\s*(.+?)[,}]?""")
_QUOTED = re.compile(r"""(["'])(.*)\1""")
_BACKGROUND = re.compile(r"_*(background|dummy)_*|\?\?\?", re.IGNORECASE)
_IMAGENET_CLASSES = 1000  # TensorFlow's models put a background class before them.


class Prediction(NamedTuple):
    class_index: int
    label: str
    score: float


class Labels:
    """One name on each line, or an index and a name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.lines = [line.strip() for line in read_lines(path)]
        while self.lines and not self.lines[-1]:
            self.lines.pop()
        refuse_if(not self.lines, f"{path} holds no labels")
        self._names: dict[int, list[str] | None] = {}

    def best(
        self, results: Mapping[str, Array], infos: Mapping[str, TensorInfo]
    ) -> list[list[Prediction]]:
        """The top five of each item in the batch, from the first output that the labels fit."""
        for name, array in results.items():
            classes = max(array.shape[1:] or array.shape, default=0)
            is_scores = classes and array.size in (classes, len(array) * classes)
            if is_scores and (names := self.names(classes)):
                rows = to_real(array, infos[name].quantization).reshape(-1, classes)
                return [_top(row, names) for row in rows]
        shapes = ", ".join(f"{name!r} {format_shape(a.shape)}" for name, a in results.items())
        raise InvalidArgumentError(
            f"{self._path} has {len(list(filter(None, self.lines)))} labels, which fit the scores "
            f"of no output ({shapes}); give one label for each class, and no heading"
        )

    def names(self, classes: int) -> list[str] | None:
        """A name for each class, if the file has that many."""
        if classes not in self._names:
            names = self._by_index(classes) or self._by_line(classes)
            self._names[classes] = names and list(map(_unquoted, names))
        return self._names[classes]

    def _by_index(self, classes: int) -> list[str] | None:
        matches = [_INDEXED.fullmatch(line) for line in self.lines if line]
        named = {int(match[1]): match[2] for match in matches if match}
        if len(named) != len(matches):
            return None
        first, last = min(named), max(named)
        if first <= 1 and last - first + 1 == len(named):
            return _align([named[index] for index in sorted(named)], classes)
        if last == classes - 1:  # Some lists leave out the classes that a data set never used.
            return [named.get(index, f"class {index}") for index in range(classes)]
        return None

    def _by_line(self, classes: int) -> list[str] | None:
        if len(self.lines) == classes:
            return self.lines
        return _align(list(filter(None, self.lines)), classes)


def _align(names: list[str], classes: int) -> list[str] | None:
    has_background = _BACKGROUND.fullmatch(_unquoted(names[0]))
    if has_background and len(names) == classes + 1:
        return names[1:]
    if not has_background and len(names) == classes - 1 == _IMAGENET_CLASSES:
        return ["background", *names]
    return names if len(names) == classes else None


def _unquoted(name: str) -> str:
    return match[2] if (match := _QUOTED.fullmatch(name)) else name


def _top(scores: Array, names: list[str]) -> list[Prediction]:
    best = np.argsort(-scores, kind="stable")[:_TOP].tolist()
    return [Prediction(index, names[index], float(scores[index])) for index in best]
