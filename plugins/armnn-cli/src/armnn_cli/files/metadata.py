"""What a model's metadata says of its pictures and classes, under the names that exporters use."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeAlias

Metadata: TypeAlias = Mapping[str, str | bytes]

_LABELS = ("labels", "names", "classes", "class_names", "id2label")
_MEANS, _STDS = ("mean", "image_mean"), ("std", "image_std")
# The values of ONNX's own Image.NominalPixelRange, as a mean and a standard deviation.
_RANGES = {
    "nominalrange_0_255": ("0", "1"),
    "normalized_0_1": ("0", "255"),
    "normalized_1_1": ("127.5", "127.5"),
}


def label_lines(metadata: Metadata) -> list[str]:
    """From a list or a dict by index, in JSON or Python, or from lines, or words between commas."""
    text = _entry(metadata, *_LABELS)
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        match ast.literal_eval(text):
            case dict(names):
                return [f"{index}: '{name}'" for index, name in names.items()]
            case list(names):
                return [f"{index}: '{name}'" for index, name in enumerate(names)]
    return re.split("\n" if "\n" in text.strip() else ",", text) if text else []


def mean_and_std(metadata: Metadata) -> tuple[str, str]:
    """As text for `--mean` and `--std`. Either is empty if it is not given."""
    stated = _entry(metadata, *_MEANS), _entry(metadata, *_STDS)
    if any(stated):
        return stated
    return _RANGES.get(_entry(metadata, "image.nominalpixelrange").lower(), ("", ""))


def wants_bgr(metadata: Metadata) -> bool:
    return _entry(metadata, "image.bitmappixelformat").lower().startswith("bgr")


def _entry(metadata: Metadata, *names: str) -> str:
    texts = {name.lower(): value for name, value in metadata.items() if isinstance(value, str)}
    return next((texts[name] for name in names if name in texts), "")
