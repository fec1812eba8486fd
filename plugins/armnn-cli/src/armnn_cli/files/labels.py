"""Label files, and the classes that score highest."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, refuse_if
from armnn_cli.files.metadata import Metadata, label_lines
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

    def __init__(self, lines: Iterable[str], origin: str, *, is_optional: bool = False) -> None:
        """Optional labels were not asked for by name, so it is no mistake if they fit nothing."""
        self.origin, self._is_optional = origin, is_optional
        self.lines = [line.strip() for line in lines]
        while self.lines and not self.lines[-1]:
            self.lines.pop()
        refuse_if(not self.lines, f"{origin} holds no labels")
        self._names: dict[int, list[str] | None] = {}

    @classmethod
    def find(cls, path: Path | None, metadata: Metadata) -> Self | None:
        """Those of the file if there is one, or else those of the metadata."""
        if path:
            return cls(read_lines(path), str(path))
        lines = label_lines(metadata)
        return cls(lines, "the model's metadata", is_optional=True) if lines else None

    @property
    def bare_names(self) -> list[str]:
        """The names without their indices, before the number of classes is known."""
        indexed = self._indexed()
        return [_unquoted(name) for name in (indexed.values() if indexed else self.lines)]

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
        self._refuse(f"which fit the scores of no output ({shapes})")
        return []

    def require_names(self, classes: int) -> list[str] | None:
        if not (names := self.names(classes)):
            self._refuse(f"but the model has {classes} classes")
        return names

    def names(self, classes: int) -> list[str] | None:
        """A name for each class, if the file has that many."""
        if classes not in self._names:
            names = self._by_index(classes) or self._by_line(classes)
            self._names[classes] = names and list(map(_unquoted, names))
        return self._names[classes]

    def _refuse(self, what: str) -> None:
        if self._is_optional:
            return
        refuse_if(
            _is_json("\n".join(self.lines)),
            f"{self.origin} is JSON; save its labels as text, one on each line",
        )
        raise InvalidArgumentError(
            f"{self.origin} has {len(list(filter(None, self.lines)))} labels, "
            f"{what}; give one label for each class, and no heading"
        )

    def _indexed(self) -> dict[int, str] | None:
        matches = [_INDEXED.fullmatch(line) for line in self.lines if line]
        named = {int(match[1]): match[2] for match in matches if match}
        return named if len(named) == len(matches) else None

    def _by_index(self, classes: int) -> list[str] | None:
        if not (named := self._indexed()):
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
    """The names with a background class dropped or added, if that makes them fit."""
    has_background = _BACKGROUND.fullmatch(_unquoted(names[0]))
    if has_background and len(names) == classes + 1:
        return names[1:]
    if not has_background and len(names) == classes - 1 == _IMAGENET_CLASSES:
        return ["background", *names]
    return names if len(names) == classes else None


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), list | dict)
    except (ValueError, RecursionError):
        return False


def _unquoted(name: str) -> str:
    return match[2] if (match := _QUOTED.fullmatch(name)) else name


def _top(scores: Array, names: list[str]) -> list[Prediction]:
    best = np.argsort(-scores, kind="stable")[:_TOP].tolist()
    return [Prediction(index, names[index], float(scores[index])) for index in best]
