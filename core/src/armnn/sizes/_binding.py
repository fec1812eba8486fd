"""Open sizes inside tuples, operators, tensors and nodes: finding them, and filling them in."""

import copy
import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeVar

import attrs

from armnn.sizes._polynomial import OPERATIONS, Atom, Polynomial, Symbol
from armnn.sizes._size import OpenSize

_Holder = TypeVar("_Holder")


class Binding:
    """The value that each of a plan's symbols has in one run."""

    def __init__(self, symbols: Sequence[Symbol] = (), values: Sequence[int] = ()) -> None:
        self.symbols, self.values = symbols, values
        self._known: dict[Atom | Polynomial, int] = dict(zip(symbols, values, strict=True))
        self._copies: dict[int, tuple[Any, Any]] = {}  # A tensor that two nodes share stays one.

    def evaluate(self, holder: _Holder) -> _Holder:
        """A size, or a tuple, operator, tensor or node, with plain integers for its open sizes."""
        result: Any = holder
        if isinstance(holder, OpenSize):
            result = self._value(holder.expression)
        elif isinstance(holder, tuple):
            items = [self.evaluate(item) for item in holder]
            if any(new is not old for new, old in zip(items, holder, strict=True)):
                result = getattr(holder, "_make", tuple)(items)
        elif self.symbols and _fields(holder):
            if id(holder) not in self._copies:
                self._copies[id(holder)] = holder, self._copy(holder)
            result = self._copies[id(holder)][1]
        return result  # type: ignore[no-any-return]

    def _copy(self, holder: Any) -> Any:
        result = holder
        for name in _fields(holder):
            old = getattr(holder, name)
            if (new := self.evaluate(old)) is not old:
                if result is holder:
                    result = copy.copy(holder)
                object.__setattr__(result, name, new)
        return result

    def _value(self, size: Polynomial) -> int:
        if (value := self._known.get(size)) is None:
            value = self._known[size] = size.evaluate(self._value_of_atom)
        return value

    def _value_of_atom(self, atom: Atom) -> int:
        if isinstance(atom, Symbol) or atom in self._known:
            return self._known[atom]
        value = self._known[atom] = OPERATIONS[atom.kind](*map(self._value, atom.operands))
        return value


def pinned(holder: _Holder) -> _Holder:
    """A size, a tuple or an attrs instance with plain integers, as `int` gives for one size."""
    symbols: dict[Symbol, int] = {}
    for size in open_sizes_in(holder):
        int(size)  # It records the guard.
        symbols.update({symbol: symbol.example for symbol in size.expression.symbols})
    return Binding(list(symbols), list(symbols.values())).evaluate(holder)


def open_sizes_in(holder: object) -> Iterator[OpenSize]:
    """The open sizes in a tuple, an operator, a tensor or a node."""
    if isinstance(holder, OpenSize):
        yield holder
    elif isinstance(holder, tuple):
        for item in holder:
            if type(item) is not int:
                yield from open_sizes_in(item)
    else:
        for name in _fields(holder):
            yield from open_sizes_in(getattr(holder, name))


def structure(holder: Hashable) -> Hashable:
    """A key for a size, a tuple or an operator that pins nothing, as hashing a size would."""
    if isinstance(holder, OpenSize):
        return holder.expression
    if isinstance(holder, tuple):
        return tuple(map(structure, holder))
    kind = type(holder)
    if kind.__eq__ is object.__eq__ or not any(True for _ in open_sizes_in(holder)):
        return holder
    return kind, *(structure(getattr(holder, name)) for name in _fields(holder))


def _fields(holder: object) -> tuple[str, ...]:
    kind: Any = type(holder)
    return _fields_of_class(kind)


@functools.lru_cache(1024)
def _fields_of_class(kind: type) -> tuple[str, ...]:
    """Those of an attrs class that may hold sizes. A field opts out with `has_sizes` False."""
    fields = attrs.fields(kind) if attrs.has(kind) else ()
    return tuple(field.name for field in fields if field.metadata.get("has_sizes", True))
