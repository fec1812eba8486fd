"""What a node runs, as plain data: lowerings describe launches, and the backend runs them."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from importlib import resources
from typing import Any, TypeAlias, cast

import attrs
import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from armnn.graph import Array, Constant, Shape, Tensor
from armnn.sizes import is_known_to_be, open_sizes_in

HOPPER_ONLY = "//sm_90a "
"""Starts a line of inline PTX that only the target sm_90a has. `Programs` brings it to life."""

MOST_REGISTERS = "// Most registers: "
"""May start a program's first line. `Programs` passes the number after it to NVIDIA's assembler."""

AWAIT_EARLIER = "// await earlier launches"
"""Marks the place in a kernel's PTX before which it touches nothing that kernels write."""
HOPPER_LOCAL_BYTES = 110 * 2**10
"""What each of two work-groups can have, in a program that has `HOPPER_ONLY`."""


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

    @property
    def largest_power_of_two_group(self) -> int:
        return 1 << (self.max_work_group_size.bit_length() - 1)

    @property
    def usable_local_bytes(self) -> int:
        """Hopper has more than its driver reports."""
        return HOPPER_LOCAL_BYTES if self.hopper else self.local_memory_bytes


@attrs.frozen
class Divisor:
    """A positive size that a kernel divides by, with `divide` and `modulo` of storage.h."""

    value: int

    def __bytes__(self) -> bytes:
        # Granlund and Montgomery's round-up method, exact for every non-negative int.
        value = max(self.value, 1)  # Only a launch that is left out has a 0.
        shift = (value - 1).bit_length()
        multiplier = (((1 << shift) - value) << 32) // value + 1
        return struct.pack("=iII", value, multiplier, shift)


Number: TypeAlias = int | float | Divisor
"""An int, alone or in a divisor, may be an open size."""


def as_bytes(number: Number) -> bytes:
    if isinstance(number, Divisor):
        return bytes(number)
    return struct.pack("=f" if type(number) is float else "=i", number)


@attrs.frozen
class SizeStruct:
    """Named run-time values, passed as one struct: `const Sizes s` in the kernel."""

    fields: Mapping[str, Number | tuple[Number, ...]]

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

    @property
    def numbers(self) -> Iterator[Number]:
        for field in self.fields.values():
            yield from field if isinstance(field, tuple) else (field,)


class FaultReport(Tensor):
    """Where a kernel tells of bad data, with `report`.

    In the message, the first `{}` stands for the value, and a second for `limits`.
    """

    def __init__(self, message: str, limits: Shape = ()) -> None:
        super().__init__((2,), np.dtype(np.int64), name=message)
        self.limits = limits


class HostTable(Tensor):
    """What the host computes from open sizes, whenever they change."""

    def __init__(self, dtype: DTypeLike, compute: Callable[..., ArrayLike], sizes: Any) -> None:
        super().__init__((), np.dtype(dtype))
        self.compute, self.given = compute, sizes


Argument: TypeAlias = Tensor | SizeStruct | Number
"""A tensor is two kernel arguments, `INPUT(type, name)` or `OUTPUT(type, name)`: a buffer, and a
ulong offset in elements. It is dense and starts at a multiple of 16 bytes. A constant is uploaded
once for each key; any other tensor that is not the node's own is scratch."""


@attrs.frozen
class Launch:
    """One kernel over one range. `source` is a whole program, and so its own cache key."""

    source: str = attrs.field(repr=False)
    kernel: str
    arguments: tuple[Argument, ...]
    global_size: tuple[int]
    local_size: tuple[int]
    can_merge: bool = True
    """It can do with 128 registers and two work-groups to a unit, and so join a megakernel."""

    def only_if(self, flag: int) -> Launch:
        """Left out of runs in which `flag` is 0, as is any launch whose range is empty."""
        return attrs.evolve(self, global_size=(self.global_size[0] * flag,))

    def with_row_gap(self, elements: int) -> Launch:
        """For an output with so many others' elements after each of its rows."""
        arguments = (
            SizeStruct({**x.fields, "row_gap": elements}) if isinstance(x, SizeStruct) else x
            for x in self.arguments
        )
        return attrs.evolve(self, arguments=tuple(arguments))

    def values(self, locate: Callable[[Tensor], tuple[Any, int]]) -> Iterator[Any]:
        """What to give `Kernel.set_arg`, in order. `locate` gives a tensor's buffer and offset."""
        for argument in self.arguments:
            if isinstance(argument, Tensor):
                buffer, offset = locate(argument)
                yield from (buffer, np.uint64(offset))
            else:
                yield b"".join(map(as_bytes, numbers_of(argument)))


def numbers_of(argument: SizeStruct | Number) -> Iterable[Number]:
    return argument.numbers if isinstance(argument, SizeStruct) else (argument,)


Way: TypeAlias = Callable[[], tuple[Launch, ...]]


@attrs.frozen
class Variants:
    """Ways to run one node, by name, with the likeliest to be fastest first."""

    problem: str
    """Equal for nodes that take the same time: the key in a tuning file."""
    ways: Mapping[str, Way]
    extent: int = 1
    """A measure of the work. Where it is open, the way is chosen at each run, by `times`."""
    times: Callable[[int], Mapping[str, float]] | None = None
    """How long each way would take, the likeliest first, if the extent were this."""
    typical_extent: int = 1

    @classmethod
    def only(cls, *launches: Launch) -> Variants:
        return cls("", {"only": lambda: launches})

    def after(self, *first: Launch) -> Variants:
        """The same ways, each preceded by these launches."""

        def launches(way: Way) -> tuple[Launch, ...]:
            return (*first, *way())

        ways = {name: partial(launches, way) for name, way in self.ways.items()}
        return attrs.evolve(self, ways=ways)


def for_hopper(is_needed: bool) -> dict[str, object]:
    """The define of a program with Hopper's own instructions, or with its larger local memory."""
    return {"HOPPER_ONLY": is_needed and f'"{HOPPER_ONLY}"'}


def with_most_registers(source: str, registers: int) -> str:
    """Left to itself, NVIDIA's assembler may take too many for more work-groups to fit a unit."""
    return f"{MOST_REGISTERS}{registers}\n{source}"


def program(target: Target, defines: Mapping[str, object], *parts: str) -> str:
    """OpenCL C text: the defines (`False` leaves one out), storage.h, then the parts.

    A part is a source file, a struct's declaration or other text of our own, never a model's.
    """
    traits = {
        "PTX": target.ptx,
        "AWAIT_EARLIER_MARK": target.ptx and f'"{AWAIT_EARLIER}"',
        "EXACT_DIVISION": target.exact_division,
    }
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


def constant(values: ArrayLike, dtype: DTypeLike) -> Tensor:
    held = Constant.of(np.asarray(values, dtype))
    return Tensor(held.shape, held.dtype, constant=held)


def computed(dtype: DTypeLike, compute: Callable[..., ArrayLike], *sizes: Any) -> Tensor:
    """`compute(*sizes)`, which gets plain integers. Each may be a size, a shape or a node."""
    if any(True for _ in open_sizes_in(sizes)):
        return HostTable(dtype, compute, sizes)
    return constant(compute(*sizes), dtype)


def is_multiple(size: int, factor: int) -> bool:
    """In every run."""
    return is_known_to_be(size % factor, 0)
