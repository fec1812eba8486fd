"""Writing a case: a small network with seeded inputs, alone or among other nodes."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.backend import Function, HostBackend, PlanContext, Status, View
from armnn.graph import Array, Node, Operator, Quantization, Shape, Tensor
from armnn.graph.operator import as_tensors
from armnn.network import Network
from armnn.ops import Concat, Slice

Arrays: TypeAlias = Mapping[str, Array]


class Setting(StrEnum):
    """Where a case's inputs and outputs lie."""

    ALONE = "on the caller's inputs and outputs"
    BETWEEN = "between another backend's nodes"  # So it may work in place.
    INSIDE = "on parts of larger tensors"  # So it may be given views.


@attrs.frozen
class Relay(Operator):
    """A copy, which only `Neighbour` runs."""

    def infer(self, x: Tensor) -> Tensor:
        return x.like()


class Neighbour(HostBackend):
    """Runs the nodes that the suite puts around a case, and never one of the case's own."""

    name = "Neighbour"

    def validate_node(self, node: Node) -> Status:
        is_mine = node.name == self.name and isinstance(node.op, Relay | Slice | Concat)
        return Status() if is_mine else Status("not its node")

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        return True

    def configure_node(self, node: Node, context: PlanContext) -> Function:
        sources, target = list(map(context.host, node.inputs)), context.host(node.output)
        return lambda: target.write(relay(node, *(each.array for each in sources))[0])


def relay(node: Node, *arrays: Array) -> list[Array]:
    if isinstance(node.op, Concat):
        return [np.concatenate(arrays, node.op.axis)]
    return [arrays[0][node.op.slices] if isinstance(node.op, Slice) else arrays[0]]


class Draft(Network):
    def __init__(self, case: "Case", setting: Setting) -> None:
        super().__init__()
        self.rng = np.random.default_rng(zlib.crc32(case.name.encode()))
        self._setting = setting
        self._ranges: dict[str, tuple[float, float]] = {}
        for index, result in enumerate(as_tensors(case.build(self))):
            self.output(f"y{index}", self._send(result))

    def given(
        self,
        shape: Shape,
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
        *,
        within: tuple[float, float] | None = None,
    ) -> Tensor:
        """An input of random values: by default all over a small dtype's range, else near 0."""
        name, inside = f"x{len(self.inputs)}", self._setting is Setting.INSIDE and bool(shape)
        self._ranges[name] = within or _usual_range(np.dtype(dtype))
        room = (*shape[:-1], shape[-1] + 3) if inside else shape
        x = self.input(name, room, dtype, quantization)
        if self._setting is not Setting.ALONE:
            x = self._relay(x)
        return self.split(x, (1, shape[-1], 2), -1, name=Neighbour.name)[1] if inside else x

    def fixed(
        self,
        shape: Shape,
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
        *,
        within: tuple[float, float] | None = None,
    ) -> Tensor:
        """A constant of random values."""
        values = self._draw(shape, np.dtype(dtype), within or _usual_range(np.dtype(dtype)))
        return self.constant(values, quantization=quantization)

    def feeds(self) -> dict[str, Array]:
        """New values at each call."""
        return {
            name: self._draw(tensor.shape, tensor.dtype, self._ranges[name])
            for name, tensor in self.inputs.items()
        }

    def _send(self, result: Tensor) -> Tensor:
        if self._setting is Setting.INSIDE and result.rank:
            margin = self.given((*result.shape[:-1], 3), result.dtype, result.quantization)
            result = self.concat([self._relay(margin), result], -1, name=Neighbour.name)
        return result if self._setting is Setting.ALONE else self._relay(result)

    def _relay(self, x: Tensor) -> Tensor:
        return self.apply(Relay(), x, name=Neighbour.name)

    def _draw(self, shape: Shape, dtype: np.dtype[Any], within: tuple[float, float]) -> Array:
        low, high = within
        if dtype.kind == "f":
            return np.asarray(self.rng.uniform(low, high, shape), dtype)
        return np.asarray(self.rng.integers(int(low), int(high) + 1, shape)).astype(dtype)


@attrs.frozen
class Case:
    name: str
    build: Callable[[Draft], Tensor | Sequence[Tensor]]


def _usual_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind != "f" and dtype.itemsize <= 2:
        return np.iinfo(dtype).min + (dtype.kind == "i"), np.iinfo(dtype).max
    return (-2, 2) if dtype.kind == "f" else (-50, 50)
