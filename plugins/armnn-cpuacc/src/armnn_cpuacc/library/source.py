"""Writing data as C."""

from __future__ import annotations

from collections.abc import Iterable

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
