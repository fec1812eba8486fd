"""Tensors written as text: numbers in row-major order, between commas, spaces or lines."""

import math
import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from armnn import InvalidArgumentError, TensorInfo
from armnn.graph import Array, Shape, refuse_if
from armnn_cli.files.arrays import conform, remedy_for_type
from armnn_cli.files.text import read_lines
from armnn_cli.terminal import format_shape

SUFFIXES = (".txt", ".csv", ".tsv", ".dat")
_WORD = re.compile(r"""[^\s,;\[\]"']+""")
# A comma inside a number, on a line whose numbers are parted by something else.
_COMMA_IN_NUMBER = re.compile(r'\d,\d+([eE][-+]?\d+)?("|\s*;\s*\S|\s+[-+\d])|\d[;\s]+-?\d+,\d')
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")  # A spreadsheet's errors start with # too.
_EMPTY_CELL = re.compile(r"[^\s,;] *([,;\t]) *\1[\s,;]*[^\s,;]")


def read_numbers(path: Path, info: TensorInfo) -> Array:
    rows = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            rows.append(_parse(_COMMENT.sub("", line).strip(), info))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{path}, line {number}: {error}") from error
    rows = list(filter(None, rows))
    refuse_if(not rows, f"{path} holds no numbers")
    dtype = np.float64 if info.dtype.kind == "f" else info.dtype
    values = np.array([value for row in rows for value in row], dtype)
    is_list = len(rows) in (1, values.size)
    return conform(values.reshape(_shape(path, values.size, is_list, info)), info, str(path))


def _parse(line: str, info: TensorInfo) -> list[float]:
    if _COMMA_IN_NUMBER.search(line):
        raise InvalidArgumentError(
            "some commas seem to be inside numbers; write 1234.5, and use one kind of separator"
        )
    refuse_if(_EMPTY_CELL.search(line), "a value is missing between two separators")
    return [_number(word, info) for word in _WORD.findall(line.replace("\N{MINUS SIGN}", "-"))]


def _number(word: str, info: TensorInfo) -> float:
    refuse_if(word[0] == "#", f"a cell holds the error {word[:40]}; mend it in the spreadsheet")
    try:
        value = float(word)
    except ValueError:
        raise InvalidArgumentError(
            f"{word[:40]!r} is not a number; remove any heading, or start its line with #"
        ) from None
    if info.dtype.kind == "f":
        return value
    limits = np.iinfo(info.dtype) if info.dtype.kind != "b" else None
    low, high = (limits.min, limits.max) if limits else (0, 1)
    if not value.is_integer() or not low <= (exact := int(Decimal(word))) <= high:
        raise InvalidArgumentError(
            f"the input takes whole numbers from {low} to {high}, not {word}; "
            + remedy_for_type(info)
        )
    return exact


def _shape(path: Path, count: int, is_list: bool, info: TensorInfo) -> Shape:
    """One unknown size follows from the count. A plain list is taken as a batch of one."""
    sizes = [-1 if size is None else size for size in info.shape or ()]
    if is_list and sizes.count(-1) > 1 and sizes[0] == -1:
        sizes[0] = 1
    wanted = format_shape(info.shape)
    if info.shape is None or sizes.count(-1) > 1:
        raise InvalidArgumentError(f"{path} does not tell the sizes in {wanted}; give --shape")
    known = abs(math.prod(sizes))
    fits = count % max(known, 1) == 0 if -1 in sizes else count == known
    if not fits:
        needed = f"a multiple of {known}" if -1 in sizes else known
        hint = "; write decimals with a point, as 1.5" if known < count <= 2 * known else ""
        raise InvalidArgumentError(
            f"{path} holds {count} numbers, but an input of shape {wanted} takes {needed}{hint}"
        )
    return tuple(sizes)
