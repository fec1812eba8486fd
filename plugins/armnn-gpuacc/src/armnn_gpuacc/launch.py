"""What a node runs, as plain data: lowerings describe launches, and the backend runs them."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from importlib import resources
from typing import Any, TypeAlias, cast

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Array, Constant, Shape, Tensor

HOPPER_ONLY = "//sm_90a "
"""Starts a line of inline PTX that only the target sm_90a has. `Programs` brings it to life."""


@attrs.frozen
class Target:
    """All that kernel selection knows of the device and of the user's options."""

    compute_units: int
    max_work_group_size: int
    local_memory_bytes: int
    is_gpu: bool
    largest_buffer: int = 2**62
    has_local_memory: bool = True
    """If not, as on Mali, local memory is ordinary memory, and staging through it only costs."""
    exact_division: bool = False
    extensions: frozenset[str] = frozenset()
    ptx: bool = False
    """An NVIDIA device of compute capability 8.0 or later, whose compiler takes inline PTX."""
    hopper: bool = False
    """One of compute capability 9.0, whose warps can multiply in groups of four."""
    fp16: bool = False
    fast_math: bool = False


@attrs.frozen
class Divisor:
    """A positive size that a kernel divides by, with `divide` and `modulo` of storage.h."""

    value: int

    def __bytes__(self) -> bytes:
        # Granlund and Montgomery's round-up method, exact for every non-negative int.
        shift = (self.value - 1).bit_length()
        multiplier = (((1 << shift) - self.value) << 32) // self.value + 1
        return struct.pack("=iII", self.value, multiplier, shift)


@attrs.frozen
class Sizes:
    """Named run-time values, passed as one struct: `const Sizes s` in the kernel."""

    fields: Mapping[str, int | float | Divisor | tuple[int, ...] | tuple[Divisor, ...]]

    @property
    def declaration(self) -> str:
        types = {float: "float", Divisor: "Divisor"}
        members = (
            f"{types.get(type(value[0]), 'int')} {name}[{len(value)}];"
            if isinstance(value, tuple)
            else f"{types.get(type(value), 'int')} {name};"
            for name, value in self.fields.items()
        )
        return f"typedef struct {{ {' '.join(members)} }} Sizes;"

    def __bytes__(self) -> bytes:
        return b"".join(
            bytes(value)
            if isinstance(value, Divisor)
            else struct.pack("=f" if type(value) is float else "=i", value)
            for field in self.fields.values()
            for value in (field if isinstance(field, tuple) else (field,))
        )


class FaultReport(Tensor):
    """Where a kernel tells of bad data, with `report`. Its name is the message; `{}` the value."""

    def __init__(self, message: str) -> None:
        super().__init__((2,), np.dtype(np.int64), name=message)


Argument: TypeAlias = Tensor | Sizes | np.generic
"""A tensor is two kernel arguments, `INPUT(type, name)` or `OUTPUT(type, name)`: a buffer, and a
ulong offset in elements. It is dense and starts at a multiple of 16 bytes. A constant is uploaded
once for each key; any other tensor that is not the node's own is scratch."""


@attrs.frozen
class Launch:
    """One kernel over one range. `source` is a whole program, and so its own cache key."""

    source: str = attrs.field(repr=False)
    kernel: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None = None

    def values(self, locate: Callable[[Tensor], tuple[Any, int]]) -> Iterator[Any]:
        """What to give `Kernel.set_arg`, in order. `locate` gives a tensor's buffer and offset."""
        for argument in self.arguments:
            if isinstance(argument, Tensor):
                buffer, offset = locate(argument)
                yield from (buffer, np.uint64(offset))
            else:
                yield bytes(argument) if isinstance(argument, Sizes) else argument


Way: TypeAlias = Callable[[], tuple[Launch, ...]]


@attrs.frozen
class Variants:
    """Ways to run one node, by name, with the likeliest to be fastest first."""

    problem: str
    """Equal for nodes that take the same time: the key in a tuning file."""
    ways: Mapping[str, Way]

    @classmethod
    def only(cls, *launches: Launch) -> Variants:
        return cls("", {"only": lambda: launches})

    def after(self, *first: Launch) -> Variants:
        """The same ways, each preceded by these launches."""

        def launches(way: Way) -> tuple[Launch, ...]:
            return (*first, *way())

        return Variants(self.problem, {name: partial(launches, x) for name, x in self.ways.items()})


def program(target: Target, defines: Mapping[str, object], *parts: str) -> str:
    """OpenCL C text: the defines (`False` leaves one out), storage.h, then the parts.

    A part is a `read_source(...)`, a `Sizes.declaration` or other text of our own, never a model's.
    """
    traits = {"PTX": target.ptx, "EXACT_DIVISION": target.exact_division}
    lines = [
        f"#define {name} {1 if value is True else value}"
        for name, value in {**traits, **defines}.items()
        if value is not False
    ]
    return "\n".join([*lines, read_source("storage.h"), *parts])


@cache
def read_source(name: str) -> str:
    return (resources.files(__package__) / "kernels" / name).read_text(encoding="utf-8")


def storage_type(tensor: Tensor) -> str:
    """The name of a tensor's element type in OpenCL C, as `LOAD` and `STORE` take it."""
    return {"float32": "float", "float16": "half", "int8": "char", "uint8": "uchar"}[
        tensor.dtype.name
    ]


def packed(
    layout: str, shape: Shape, dtype: DTypeLike, pack: Callable[..., Array], *sources: Tensor
) -> Tensor:
    """Constants in a kernel's own layout. `layout` identifies `pack`, which runs only on upload."""
    constants = (cast("Constant", source.constant) for source in sources)
    constant = Constant.derived(f"GpuAcc {layout}", shape, np.dtype(dtype), pack, *constants)
    return Tensor(shape, constant.dtype, constant=constant)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b
