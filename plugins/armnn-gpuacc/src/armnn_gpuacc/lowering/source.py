"""A launch of a kernel in kernels, with the macros through which it reaches its tensors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Tensor
from armnn.sizes import round_up
from armnn_gpuacc.launch import Launch, SizeStruct, Target, program, read_source
from armnn_gpuacc.lowering.registry import decline_if

_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}


def c_type(dtype: DTypeLike) -> str:
    """How an element is stored, in OpenCL C."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        decline_if(dtype.itemsize > 4, f"it does not compute in {dtype}")
        return "float" if dtype.itemsize == 4 else "half"
    return ("" if dtype.kind == "i" else "u") + _INTEGERS[dtype.itemsize]


def value_type(tensor: Tensor) -> str:
    """What an element is once it is read."""
    return c_type(tensor.dtype).replace("half", "float")


def vector_of(scalar: str, width: int) -> str:
    return scalar if width == 1 else f"{scalar}{width}"


def group_size(target: Target) -> int:
    """The same for every launch: PoCL compiles a kernel again for each size."""
    return min(256 if target.ptx else 64, target.largest_power_of_two_group)


@attrs.frozen
class Kernel:
    """The kernel `name` of kernels/`name`.cl, whose parameters are `TENSORS, const Sizes s`."""

    name: str
    reads: Mapping[str, Tensor]
    writes: Mapping[str, Tensor]
    sizes: Mapping[str, Any]
    defines: Mapping[str, object] = attrs.field(factory=dict)
    headers: Sequence[str] = ()
    width: int = 1
    """Of the vectors that `GET_VECTOR` and `PUT_VECTOR` move."""
    raw: bool = False
    """Elements are unsigned integers of their size, so that all types share one program."""

    def over(self, items: int, target: Target) -> Launch:
        """At least `items` work-items, in groups of `ITEMS`."""
        tensors, sizes, group = (
            {**self.reads, **self.writes},
            SizeStruct(self.sizes),
            group_size(target),
        )
        defines = {"ITEMS": group, "WIDTH": self.width, **self.defines}
        parameters = []
        for name, tensor in tensors.items():
            stored = c_type(f"u{tensor.dtype.itemsize}" if self.raw else tensor.dtype)
            parameters.append(f"{'OUTPUT' if name in self.writes else 'INPUT'}({stored}, {name})")
            defines.update(_accessors(name, stored, self.width))
        defines["TENSORS"] = ", ".join(parameters)
        defines["SEEK_TENSORS"] = "; ".join(f"SEEK({name})" for name in tensors)
        files = ("elements.h", *self.headers, f"{self.name}.cl")
        parts = (sizes.declaration, *(read_source(file) for file in files))
        source, kernel = program(target, defines, *parts), self.name.rpartition("/")[2]
        global_size = (round_up(items, group),)
        return Launch(source, kernel, (*tensors.values(), sizes), global_size, (group,))


def _accessors(name: str, stored: str, width: int) -> dict[str, str]:
    macros = {f"type_{name}": stored.replace("half", "float")}
    for prefix, count in (("", 1), ("vector_", width)):
        if stored in ("float", "half"):
            get = f"LOAD({count}, {stored}, {name}, i)"
            put = f"STORE({count}, {stored}, {name}, i, value)"
        else:
            vector = vector_of(stored, count)
            get = f"(*(const global {vector} *)({name} + (i)))"
            put = f"(*(global {vector} *)({name} + (i)) = convert_{vector}(value))"
        macros[f"get_{prefix}{name}(i)"], macros[f"put_{prefix}{name}(i, value)"] = get, put
    return macros
