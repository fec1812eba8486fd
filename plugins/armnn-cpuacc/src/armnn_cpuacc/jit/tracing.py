"""Runs staged functions for one variant of a kernel, and keeps the LLVM functions that they emit.

Numba sees scalars, tuples and the parameter table. Whatever else a staged function returns (a
vector, a list, an object known at compile time) has an `OpaqueType`, which is only a number. Each
variant binds those numbers to layouts of its own, so what Numba makes can serve many variants.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import default_manager, models, register_default
from numba.np.numpy_support import as_dtype, from_dtype

from armnn_cpuacc.jit import vector
from armnn_cpuacc.jit.value import Value, Word, as_value, builder, emitting_to


class OpaqueType(types.Type):  # type: ignore[misc]
    """What a kernel only passes on, or reads attributes of. In LLVM, a struct of its values."""

    def __init__(self, number: int) -> None:
        super().__init__(f"opaque{number}")


class TableType(types.Type):  # type: ignore[misc]
    """The address of a NamedTuple's fields, one word each."""

    def __init__(self, parameters: Any) -> None:
        self.parameters = parameters
        super().__init__(f"{parameters.__module__}.{parameters.__qualname__}")

    def field_type(self, name: str) -> Any:
        annotation = self.parameters.__annotations__[name]
        is_float = annotation is float or getattr(annotation, "__forward_arg__", None) == "float"
        return types.float32 if is_float else types.int64


VARIANT = OpaqueType(0)


@register_default(OpaqueType)
def _opaque_model(manager: Any, kind: OpaqueType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.Context().get_identified_type(kind.name))


@register_default(TableType)
def _table_model(manager: Any, kind: TableType) -> Any:
    return models.PrimitiveModel(manager, kind, ir.IntType(64))


class Table:
    """A parameter table as staged code sees it: each field is loaded where it is used."""

    def __init__(self, kind: TableType, address: ir.Value) -> None:
        self._kind, self._address = kind, Value(address, np.int64)

    def __getattr__(self, name: str) -> Word:
        word = vector.entry(self._address, self._kind.parameters._fields.index(name))
        is_float = self._kind.field_type(name) == types.float32
        return word.astype(np.int32).view(np.float32) if is_float else word


class StagedCall(NamedTuple):
    """A staged function, with the Numba types of its arguments."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]


class MismatchError(Exception):
    """A staged function's result does not have the type that it had for another variant."""


class VariantTracer:
    """Collects one variant's staged calls in `module`, and the layouts of their results."""

    def __init__(self, variant: Any) -> None:
        self.module = ir.Module()
        self._layouts = {VARIANT: _Layout(variant, ())}

    def trace(self, call: StagedCall, name: str, expected: Any = None) -> Any:
        """Define the LLVM function `name`, and return the Numba type of its result.

        Raises `MismatchError` if the result cannot have the type that is `expected`.
        """
        signature = ir.FunctionType(ir.VoidType(), map(self._llvm_type, call.arguments))
        function = ir.Function(self.module, signature, name)
        function.attributes.add("alwaysinline")
        with emitting_to(ir.IRBuilder(function.append_basic_block())):
            result = call.function(*map(self._unpack, call.arguments, function.args))
            kind = self._type_of(result) if expected is None else expected
            packed = self._pack(kind, result)
            builder().ret(packed)
        function.return_value.type = packed.type  # It was unknown until now.
        return kind

    def fill_in(self, text: str) -> str:
        """Write this variant's structs in place of the opaque types in LLVM's assembly."""
        structs = {kind.name: str(layout.struct) for kind, layout in self._layouts.items()}
        return re.sub(r'%"(opaque\d+)"', lambda match: structs[match[1]], text)

    def _type_of(self, item: Any) -> Any:
        if item is None:
            return types.none
        if type(item) is tuple:
            return types.BaseTuple.from_types([self._type_of(part) for part in item])
        if _is_scalar(item):
            return from_dtype(as_value(item).dtype)
        layout = _Layout.of(item, [])
        known = (kind for kind, other in self._layouts.items() if other == layout)
        kind = next(known, OpaqueType(len(self._layouts)))
        self._layouts[kind] = layout
        return kind

    def _llvm_type(self, kind: Any) -> ir.Type:
        if isinstance(kind, OpaqueType):
            return self._layouts[kind].struct
        if isinstance(kind, types.UniTuple):
            return ir.ArrayType(self._llvm_type(kind.dtype), len(kind))
        if isinstance(kind, types.Tuple):
            return ir.LiteralStructType(map(self._llvm_type, kind))
        return default_manager[kind].get_value_type()

    def _pack(self, kind: Any, item: Any) -> ir.Value:
        """Return a staged function's result as Numba holds it."""
        if isinstance(kind, OpaqueType):
            parts: list[ir.Value] = []
            layout = _Layout.of(item, parts)
            if self._layouts.setdefault(kind, layout) != layout:
                raise MismatchError
        elif isinstance(kind, types.BaseTuple):
            if type(item) is not tuple or len(item) != len(kind):
                raise MismatchError
            parts = list(map(self._pack, kind, item))
        elif item is None and kind == types.none:
            return ir.Constant(self._llvm_type(kind), None)
        elif _is_scalar(item) and kind == self._type_of(item):
            return as_value(item).ir
        else:
            raise MismatchError
        packed = ir.Constant(self._llvm_type(kind), ir.Undefined)
        for index, part in enumerate(parts):
            packed = builder().insert_value(packed, part, index)
        return packed

    def _unpack(self, kind: Any, value: ir.Value) -> Any:
        """Return what Numba holds as a staged function's argument."""
        if isinstance(kind, OpaqueType):
            return self._layouts[kind].rebuild(cgutils.unpack_tuple(builder(), value))
        if isinstance(kind, types.BaseTuple):
            return tuple(map(self._unpack, kind, cgutils.unpack_tuple(builder(), value)))
        if isinstance(kind, TableType):
            return Table(kind, value)
        if isinstance(kind, types.NumberClass):
            return as_dtype(kind.instance_type)
        return None if kind == types.none else Value(value, as_dtype(kind))


def _is_scalar(item: Any) -> bool:
    return isinstance(item, int | float) or (isinstance(item, Value) and not item.is_vector)


@attrs.frozen
class _Slot:
    """Stands for a value in a layout's tree."""

    dtype: np.dtype[Any]


@attrs.frozen
class _Layout:
    """An opaque item without its values: its nested lists and tuples, and the values' types."""

    tree: Any = attrs.field(eq=repr)
    value_types: tuple[ir.Type, ...]

    @classmethod
    def of(cls, item: Any, values: list[ir.Value]) -> _Layout:
        """Return the layout of `item`, and append its values to `values`."""

        def empty(leaf: Any) -> Any:
            if not isinstance(leaf, Value | int | float):
                return leaf
            values.append(as_value(leaf).ir)
            return _Slot(as_value(leaf).dtype)

        tree = _map_leaves(empty, item)
        return cls(tree, tuple(value.type for value in values))

    @property
    def struct(self) -> ir.Type:
        return ir.LiteralStructType(self.value_types)

    def rebuild(self, values: list[ir.Value]) -> Any:
        unused = iter(values)

        def fill(leaf: Any) -> Any:
            return Value(next(unused), leaf.dtype) if isinstance(leaf, _Slot) else leaf

        return _map_leaves(fill, self.tree)


def _map_leaves(function: Callable[[Any], Any], item: Any) -> Any:
    if type(item) in (list, tuple):
        return type(item)(_map_leaves(function, part) for part in item)
    return function(item)
