"""Arm NN's text files of tensors."""

import re
import reprlib
from pathlib import Path
from typing import Any

import numpy as np

from armnn import InvalidArgumentError, Quantization
from armnn.graph import Array, refuse_if

# How Arm NN's later releases start a file: a tensor's name, its data type, and a colon.
_TYPED_HEADER = re.compile(r"\A.*?, (B?Float|Signed|QAsymm[SU]?|QSymmS?|Boolean)\d* :")


def read_numbers(path: str, count: int, name: str) -> Array:
    """Any mix of white space, commas and colons separates them. A header may come first."""
    try:
        text = Path(path).read_text("utf-8-sig")
    except OSError as error:
        raise InvalidArgumentError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        advice = "write the numbers as that, or give a picture or an array to `armnn run --input`"
        raise InvalidArgumentError(f"{path} is not UTF-8 text; {advice}") from error
    tokens = re.findall(r"[^\s,:]+", _TYPED_HEADER.sub("", text).removeprefix(f"{name}: "))
    for token in tokens:
        try:
            # Python alone would take underscores, and the digits of other scripts.
            float(token.replace("_", "?").encode())
        except ValueError:
            raise InvalidArgumentError(f"{path} has {reprlib.repr(token)}, not a number") from None
    refuse_if(len(tokens) != count, f"{name!r} needs {count} values, but {path} has {len(tokens)}")
    return np.array(tokens, np.longdouble)  # It holds every int64.


def as_dtype(numbers: Array, dtype: np.dtype[Any], path: str) -> Array:
    with np.errstate(all="ignore"):
        array = numbers.astype(dtype)
    lost = np.isinf(array) & np.isfinite(numbers) if dtype.kind == "f" else array != numbers
    if lost.any():
        advice = "" if dtype.kind == "f" else "; for real numbers and a quantised input, pass -q"
        raise InvalidArgumentError(f"{path} has {numbers[lost][0]}, which is no {dtype}{advice}")
    return array


def quantized(numbers: Array, dtype: np.dtype[Any], quantization: Quantization) -> Array:
    steps = numbers.astype(np.float32) / np.float32(quantization.scale)
    rounded = np.trunc(steps + np.copysign(0.5, steps, dtype=np.float64)) + quantization.zero_point
    return np.asarray(rounded.clip(np.iinfo(dtype).min, np.iinfo(dtype).max))


def console_line(name: str, array: Array) -> str:
    shown = name if name.isprintable() else ascii(name)
    form = "%f " if array.dtype.kind == "f" else "%d "
    return f"{shown}: {''.join(form % value for value in array.ravel().tolist())}"


def write(path: str, name: str, array: Array) -> None:
    """Floats have as many digits as it takes to read them back exactly."""
    values = array.ravel().view(np.uint8) if array.dtype.kind == "b" else array.ravel()
    try:
        Path(path).write_text(f"{name}: {''.join(f'{value!s} ' for value in values)}", "utf-8")
    except OSError as error:
        raise InvalidArgumentError(f"cannot write {path}: {error.strerror}") from error
