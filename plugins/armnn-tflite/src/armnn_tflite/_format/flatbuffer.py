"""Flatbuffer tables, read through layouts and with every offset checked."""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from armnn.errors import ModelFormatError, UnsupportedError

# Tables may share a vector, so a small hostile file could ask for endless decoding.
_MOST_READS_OF_EACH_BYTE = 32


class FlatBuffer:
    def __init__(self, data: memoryview, name: str) -> None:
        self.data, self._name = data, name
        self._allowance = _MOST_READS_OF_EACH_BYTE * len(data)

    def root(self, layout: "Layout") -> "Table":
        return Table(self, self.follow(0), layout)

    def numbers(self, position: int, code: str, count: int = 1) -> tuple[Any, ...]:
        """`count` numbers of the type that has this `struct` code."""
        size = count * struct.calcsize(code)
        if position < 0 or size < 0 or position + size > len(self.data):
            self.fail("it points past its own end")
        self._allowance -= size
        if self._allowance < 0:
            self.fail("its tables overlap")
        return struct.unpack_from(f"<{count}{code}", self.data, position)

    def follow(self, position: int) -> int:
        return position + int(self.numbers(position, "I")[0])

    def span(self, position: int) -> tuple[int, int]:
        """The start and the length of the vector that `position` points to."""
        vector = self.follow(position)
        return vector + 4, self.numbers(vector, "I")[0]

    def fail(self, problem: str) -> NoReturn:
        raise ModelFormatError(
            f"{self._name} is a truncated or damaged TFLite model: {problem}; "
            "download or convert it again"
        )


class Field(NamedTuple):
    read: Callable[[FlatBuffer, int], Any]
    default: Any


class Layout:
    """The fields of a table, in the order of the schema."""

    def __init__(self, **fields: Field) -> None:
        self.slots = {name: (slot, field) for slot, (name, field) in enumerate(fields.items())}


class Table:
    """Its attributes are the fields of its layout, decoded at each access."""

    def __init__(self, buffer: FlatBuffer, position: int | None, layout: Layout) -> None:
        """A table with no position has every field at its default."""
        self._buffer, self._position, self._layout = buffer, position or 0, layout
        self._offsets: tuple[int, ...] = ()
        if position is not None:
            vtable = position - buffer.numbers(position, "i")[0]
            # A vtable has its own size, the table's size, and then an offset for each field.
            (size,) = buffer.numbers(vtable, "H")
            self._offsets = buffer.numbers(vtable + 4, "H", size // 2 - 2)

    def __getattr__(self, name: str) -> Any:
        slot, field = self._layout.slots[name]
        if slot < len(self._offsets) and self._offsets[slot]:
            return field.read(self._buffer, self._position + self._offsets[slot])
        return field.default

    def fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._layout.slots}

    def has_unknown_fields(self) -> bool:
        """Whether it was written with a newer schema, and uses what that added."""
        return any(self._offsets[len(self._layout.slots) :])


def scalar(code: str, default: float = 0) -> Field:
    return Field(lambda buffer, position: buffer.numbers(position, code)[0], default)


def refused(problem: str) -> Field:
    """A byte that selects something which we cannot run, unless it is 0."""

    def read(buffer: FlatBuffer, position: int) -> None:
        if buffer.numbers(position, "b")[0]:
            raise UnsupportedError(problem)

    return Field(read, None)


def vector(code: str, default: tuple[()] | None = ()) -> Field:
    def read(buffer: FlatBuffer, position: int) -> tuple[Any, ...]:
        start, count = buffer.span(position)
        return buffer.numbers(start, code, count)

    return Field(read, default)


def table(layout: Layout) -> Field:
    return Field(lambda buffer, position: Table(buffer, buffer.follow(position), layout), None)


def tables(layout: Layout) -> Field:
    def read(buffer: FlatBuffer, position: int) -> list[Table]:
        start, count = buffer.span(position)
        offsets = enumerate(buffer.numbers(start, "I", count))
        return [Table(buffer, start + 4 * index + offset, layout) for index, offset in offsets]

    return Field(read, ())


def _bytes(buffer: FlatBuffer, position: int) -> bytes:
    start, count = buffer.span(position)
    return bytes(buffer.numbers(start, "s", count)[0])


BOOL, BYTE, UBYTE, FLOAT = scalar("?", False), scalar("b"), scalar("B"), scalar("f", 0.0)
INT, UINT, ULONG, INTS = scalar("i"), scalar("I"), scalar("Q"), vector("i")
BYTES = Field(_bytes, b"")
STRING = Field(lambda buffer, position: _bytes(buffer, position).decode(errors="replace"), "")
SPAN = Field(FlatBuffer.span, (0, 0))  # Where a vector lies, for data that stays in the file.
UNION = Field(FlatBuffer.follow, None)  # Where a table lies whose layout another field tells.
UNUSED = Field(lambda _buffer, _position: None, None)
