"""Teaches Numba about vectors, variants, parameter tables and staged functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

from armnn_cpuacc.jit import vector
from armnn_cpuacc.jit.value import Value, Word, as_value, builder, emitting_to, llvm_type


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: np.dtype[Any], lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


class StaticType(types.Type):  # type: ignore[misc]
    """A Python object known at compile time. It takes no room at run time."""

    def __init__(self, value: Any) -> None:
        self.value = value
        super().__init__(f"static{hash(repr(value)):x}")


class TableType(types.Type):  # type: ignore[misc]
    """The address of a NamedTuple's fields, one word each."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(f"{layout.__module__}.{layout.__qualname__}")


class Table:
    """A parameter table as staged code sees it: each field is loaded where it is used."""

    def __init__(self, layout: Any, address: Value) -> None:
        self._layout, self._address = layout, address

    def __getattr__(self, name: str) -> Word:
        word = vector.entry(self._address, self._layout._fields.index(name))
        return word.astype(np.int32).view(np.float32) if _is_float(self._layout, name) else word


def _is_float(layout: Any, name: str) -> bool:
    annotation = layout.__annotations__[name]
    return annotation is float or getattr(annotation, "__forward_arg__", None) == "float"


@register_model(VectorType)
def _vector_model(manager: Any, kind: VectorType) -> Any:
    return models.PrimitiveModel(manager, kind, llvm_type(kind.dtype, kind.lanes))


@register_model(StaticType)
@register_model(TableType)
def _word_model(manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, ir.IntType(64))


@infer_getattr
class _StaticAttributes(AttributeTemplate):  # type: ignore[misc]
    key = StaticType

    def generic_resolve(self, kind: StaticType, name: str) -> Any:
        return _type_of(getattr(kind.value, name))


@infer_getattr
class _TableAttributes(AttributeTemplate):  # type: ignore[misc]
    key = TableType

    def generic_resolve(self, kind: TableType, name: str) -> Any:
        return types.float32 if _is_float(kind.layout, name) else types.int64


@lower_getattr_generic(StaticType)
@lower_getattr_generic(TableType)
def _lower_attribute(context: Any, destination: Any, kind: Any, value: Any, name: str) -> Any:
    with emitting_to(destination):
        return _to_llvm(context, getattr(_from_llvm(kind, value), name))


def _type_of(item: Any) -> Any:
    """Return the Numba type of something that staged code hands to a kernel."""
    if item is None:
        return types.none
    if _is_aggregate(item):
        return types.BaseTuple.from_types([_type_of(part) for part in item])
    if not isinstance(item, Value | int | float):
        return StaticType(item)
    value = as_value(item)
    return VectorType(value.dtype, value.lanes) if value.is_vector else from_dtype(value.dtype)


def _is_aggregate(item: Any) -> bool:
    return type(item) in (list, tuple)


def _to_llvm(context: Any, item: Any) -> ir.Value:
    if item is None:
        return context.get_dummy_value()
    if _is_aggregate(item):
        return context.make_tuple(builder(), _type_of(item), [_to_llvm(context, p) for p in item])
    return as_value(item if isinstance(item, Value | int | float) else 0).ir


def _from_llvm(kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts = cgutils.unpack_tuple(builder(), value, len(kind))
        return [_from_llvm(*pair) for pair in zip(kind, parts, strict=True)]
    if isinstance(kind, StaticType):
        return kind.value
    if isinstance(kind, TableType):
        return Table(kind.layout, Value(value, np.int64))
    if isinstance(kind, types.NumberClass):
        return as_dtype(kind.instance_type)
    if kind == types.none:
        return None
    return Value(value, kind.dtype if isinstance(kind, VectorType) else as_dtype(kind))


def trace(function: Callable[..., Any], context: Any, arguments: Any, packed: ir.Value) -> ir.Value:
    """Run a staged function on a Numba tuple of arguments, and return its result for Numba."""
    return _to_llvm(context, function(*_from_llvm(arguments, packed)))


def traced_type(function: Callable[..., Any], context: Any, arguments: Any) -> Any:
    """Return the Numba type of a staged function's result, by a dry run on undefined values."""
    if function.__annotations__.get("return") == "None":
        return types.none
    dry_run = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), []), "dry_run")
    with emitting_to(ir.IRBuilder(dry_run.append_basic_block())):
        undefined = ir.Constant(context.get_value_type(arguments), ir.Undefined)
        return _type_of(function(*_from_llvm(arguments, undefined)))
