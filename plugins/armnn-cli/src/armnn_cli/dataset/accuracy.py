"""How often a classifier is right, where each item's folder names its class."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from armnn import InvalidArgumentError
from armnn.graph import refuse_if
from armnn_cli.dataset.items import subfolders
from armnn_cli.files.labels import Labels


@dataclass(frozen=True)
class Accuracy:
    items: int
    unknown: int  # Further items, in no folder that names a class.
    top_1: float
    top_5: float


def folders_as_labels(folder: Path, output: Path) -> Labels:
    """In the order that torchvision and Keras give them when they train. Numbers go by value."""
    names = sorted(subfolders(folder, output))
    refuse_if(not names, f"--accuracy needs a folder for each class, and {folder} has none")
    if all(map(str.isdecimal, names)):
        names.sort(key=int)
    return Labels([f"{i}: '{name}'" for i, name in enumerate(names)], f"the list of {folder}")


class Grader:
    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._known = set().union(*map(_spellings, labels.bare_names))

    def require_a_class(self, items: Iterable[str]) -> None:
        """Refuse a job that would give no figure, before it runs."""
        if not any(map(self._class_of, items)):
            raise InvalidArgumentError(
                f"no item is in a folder named after a label of {self._labels.origin}; "
                "name each folder after its class, or by its index"
            )

    def grade(self, rankings: Iterable[tuple[str, Sequence[int], Sequence[str]]]) -> Accuracy:
        """From each item with the indices and labels of its best classes."""
        counts: Counter[str] = Counter()
        for item, indices, labels in rankings:
            if not (wanted := self._class_of(item)):
                counts["unknown"] += 1
                continue
            refuse_if(not indices, f"the labels of {self._labels.origin} fit no output's scores")
            if wanted in self._known:
                hits = [wanted in _spellings(label) for label in labels]
            else:
                hits = [index == int(wanted) for index in indices]
            counts.update(items=1, top_1=any(hits[:1]), top_5=any(hits))
        items = max(counts["items"], 1)
        top_1, top_5 = counts["top_1"] / items, counts["top_5"] / items
        return Accuracy(counts["items"], counts["unknown"], top_1, top_5)

    def _class_of(self, item: str) -> str:
        """The outermost of its folders that is a label or, failing that, an index."""
        folders = list(map(_folded, PurePosixPath(item).parts[:-1]))
        labels = (name for name in folders if name in self._known)
        indices = (n for n in folders if n.isdecimal() and int(n) <= len(self._labels.lines))
        return next(labels, "") or next(indices, "")


@cache
def _spellings(label: str) -> frozenset[str]:
    """ImageNet's "n01440764 tench, Tinca tinca" is also each of its three parts."""
    first, _, rest = label.partition(" ")
    parts = [first, rest] if first.startswith("n") and first[1:].isdecimal() else [label]
    return frozenset(map(_folded, [label, *parts, *parts[-1].split(",")])) - {""}


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())
