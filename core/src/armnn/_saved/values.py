"""Operators' attributes as JSON, and back. Decoding trusts nothing but the declared types."""

import functools
import inspect
import math
import reprlib
from collections.abc import Callable, Sequence
from enum import Enum
from types import NoneType, UnionType
from typing import Any, Final, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import attrs
import numpy as np

from armnn import ops
from armnn.errors import UnsupportedError
from armnn.graph import UNKNOWN, Operator, Quantization, refuse_if
from armnn.sizes import OpenSize

_Item = TypeVar("_Item")

OPERATORS: Final[dict[str, type[Operator]]] = {
    name: kind
    for name, kind in vars(ops).items()
    if isinstance(kind, type) and issubclass(kind, Operator) and not inspect.isabstract(kind)
}

_DTYPES = (
    *("bool", "float16", "float32", "float64"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
)


def encode(value: Any, write_size: Callable[[OpenSize], Any] = lambda _: None) -> Any:
    """By default an open size becomes null, as an unknown one does."""
    if isinstance(value, Operator | Quantization | ops.Activation):
        kind: type = type(value)
        return {name: encode(getattr(value, name), write_size) for name in field_types(kind)}
    if isinstance(value, tuple | list | np.ndarray):
        return [encode(each, write_size) for each in value]
    if isinstance(value, OpenSize):
        return write_size(value)
    if isinstance(value, np.generic):
        return encode(value.item())
    if isinstance(value, np.dtype):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return None if value is UNKNOWN else value


def with_sizes(data: Any, values: Sequence[int]) -> Any:
    """`data` with a value in place of each `{"formula": number}`."""
    if isinstance(data, list):
        return [with_sizes(each, values) for each in data]
    if not isinstance(data, dict):
        return data
    if data.keys() == {"formula"}:
        return item_at(values, data["formula"])
    return {name: with_sizes(each, values) for name, each in data.items()}


def decode(data: Any, kind: Any) -> Any:
    """`data` as a value of the type `kind`. Raises `ValueError` if it is not one."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        # A class with defaults would also take the fields of a smaller one.
        exact = [part for part in parts if _has_just_these_fields(part, data)]
        for part in exact or parts:
            try:
                return decode(data, part)
            except ValueError:
                continue
    elif origin is tuple:
        if isinstance(data, list):
            kinds = parts[:1] * len(data) if parts[-1] is ... else parts
            return tuple(decode(*pair) for pair in zip(data, kinds, strict=True))
    elif origin is Literal:
        if data in parts:
            return data
    elif origin is np.dtype:
        if data in _DTYPES:
            return np.dtype(data)
    elif attrs.has(origin):
        if isinstance(data, dict):
            return _decode_fields(data, origin)
    elif issubclass(origin, Enum):
        if isinstance(data, str):
            require_known(data, [member.value for member in origin], origin.__name__)
            return origin(data)
    elif isinstance(data, OpenSize):
        if origin is int:
            return data
    elif _is_scalar(data, origin):
        return None if data is None else origin(data)
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, got {reprlib.repr(data)}")


def item_at(items: Sequence[_Item], number: int) -> _Item:
    refuse_if(not 0 <= decode(number, int) < len(items), f"it has no value number {number}")
    return items[number]


def require_known(name: str, known: Any, role: str) -> None:
    if name not in known:
        raise UnsupportedError(
            f"the saved network has the {role} {reprlib.repr(name)}, which this armnn does not "
            "know; upgrade armnn-core"
        )


@functools.cache
def field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in attrs.fields(kind)}


def _decode_fields(data: dict[str, Any], kind: Any) -> Any:
    """A field that the file lacks was added later, and takes its default."""
    kinds = field_types(kind)
    for name in data:
        require_known(name, kinds, f"{kind.__name__} attribute")
    return kind(**{name: decode(value, kinds[name]) for name, value in data.items()})


def _has_just_these_fields(kind: Any, data: Any) -> bool:
    return attrs.has(kind) and isinstance(data, dict) and data.keys() == field_types(kind).keys()


def _is_scalar(data: Any, kind: type) -> bool:
    if kind is bool:
        return isinstance(data, int) and data in (0, 1)
    if kind is int:
        return isinstance(data, int) and -(2**63) <= data < 2**63
    if kind is float:
        return isinstance(data, int | float) or data in ("inf", "-inf", "nan")
    return kind in (str, NoneType) and isinstance(data, kind)
