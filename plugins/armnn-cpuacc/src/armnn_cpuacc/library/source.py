"""Writing data as C: small things as initialisers, and arrays into one block of constants."""

from __future__ import annotations

import ctypes
import hashlib
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import DTypeLike, NDArray

from armnn.errors import LimitError
from armnn_cpuacc.native.program import CACHE_LINE

_MOST_BYTES = 2**31 - 2**26  # Code reaches its data by offsets of 32 bits.
# Without * ? \ and ", text can neither end a string or a comment nor form a trigraph.
_PLAIN = frozenset(range(0x20, 0x7F)) - frozenset(b'*?\\"')


def string(text: str) -> str:
    """Return a literal of the text in UTF-8, which is also safe inside a comment."""
    data = text.encode(errors="surrogatepass")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in data) + '"'


def struct(**fields: object) -> str:
    return "{" + ", ".join(f".{name} = {value}" for name, value in fields.items()) + "}"


def array(kind: str, items: Iterable[object]) -> str:
    """Return a compound literal. At file scope it is static."""
    listed = ",\n".join(map(str, items))
    return f"(const {kind}[]){{{listed}}}" if listed else "NULL"


class Constants:
    """Read-only data, written to a file as it comes. Equal arrays are kept once."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._by_contents: dict[bytes, int] = {}
        self._by_place: dict[tuple[int, int], tuple[NDArray[Any], int]] = {}

    def offset(self, values: NDArray[Any]) -> int:
        """Return where the first element lies. The others keep their strides."""
        start, stop = place = byte_bounds(values)
        if place not in self._by_place:  # Plans share weights, which need hashing only once.
            memory = memoryview((ctypes.c_char * (stop - start)).from_address(start))
            self._by_place[place] = values, self._write(memory)
        return self._by_place[place][1] + values.ctypes.data - start

    def pointer(self, values: Any, dtype: DTypeLike | None = None) -> str:
        return f"AT({self.offset(np.asarray(values, dtype))})"

    def finish(self) -> None:
        self._file.write(bytes(CACHE_LINE))  # A vector may be read from an array's last element.

    def _write(self, memory: memoryview) -> int:
        digest = hashlib.sha256(memory).digest()
        if digest not in self._by_contents:
            self._file.write(bytes(-self._file.tell() % CACHE_LINE))
            if self._file.tell() + memory.nbytes > _MOST_BYTES:
                raise LimitError(
                    f"the packed weights are past the {_MOST_BYTES:,} bytes that a library can "
                    "hold; quantise the model, or run it with armnn.load"
                )
            self._by_contents[digest] = self._file.tell()
            self._file.write(memory)
        return self._by_contents[digest]
