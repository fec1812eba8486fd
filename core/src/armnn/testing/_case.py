"""Writing a case: a small network with seeded inputs, alone or among other nodes."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from functools import partial
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import DTypeLike

from armnn.graph import Array, Quantization, Shape, Tensor
from armnn.graph.operator import as_tensors
from armnn.network import Network
from armnn.testing._neighbour import Neighbour, Relay

Arrays: TypeAlias = Mapping[str, Array]
NamedSizes: TypeAlias = Mapping[str, int]

# What the names in a case's shapes stand for. The length is at most the width less 2.
_NAMES = ("batch", "height", "width", "length")
USUAL_SIZES, *_OTHERS = (
    dict(zip(_NAMES, sizes, strict=True))
    for sizes in ((2, 10, 11, 7), (3, 13, 37, 18), (2, 7, 6, 1), (1, 8, 9, 4))
)
OTHER_SIZES = (USUAL_SIZES, *_OTHERS, USUAL_SIZES)


class Setting(StrEnum):
    """Where a case's inputs and outputs lie."""

    ALONE = "on the caller's inputs and outputs"
    BETWEEN = "between another backend's nodes"  # So it may work in place.
    INSIDE = "on parts of larger tensors"  # So it may be given views.


class CaseNetwork(Network):
    """A case, built in one setting. It can draw random inputs for itself."""

    def __init__(
        self, case: "Case", setting: Setting, sizes: NamedSizes | None = USUAL_SIZES
    ) -> None:
        """Without `sizes`, those that have names are open. The constants do not depend on them."""
        super().__init__()
        self.rng = np.random.default_rng(zlib.crc32(case.name.encode()))
        self._setting, self._sizes = setting, sizes or {}
        self._draws: dict[str, Callable[[Shape], Array]] = {}
        for index, result in enumerate(as_tensors(case.build(self))):
            self.output(f"y{index}", self._as_output(result))

    def given(
        self,
        shape: Sequence[Any],
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
        *,
        within: tuple[float, float] | None = None,
        whole: bool = False,
    ) -> Tensor:
        """An input of random values: by default all over a small dtype's range, else near 0."""
        name = f"x{len(self.inputs)}"
        inside = self._setting is Setting.INSIDE and bool(shape)
        self._draws[name] = partial(self._draw, np.dtype(dtype), within, whole)
        shape = [self._sizes.get(size, size) for size in shape]
        room = (*shape[:-1], shape[-1] + 3) if inside else shape
        x = self.input(name, room, dtype, quantization)
        if self._setting is not Setting.ALONE:
            x = self._relay(x)
        if inside:
            _, x, _ = self.split(x, (1, shape[-1], 2), -1, name=Neighbour.name)
        return x

    def fixed(
        self,
        shape: Shape,
        dtype: DTypeLike = np.float32,
        quantization: Quantization | None = None,
        *,
        within: tuple[float, float] | None = None,
        whole: bool = False,
    ) -> Tensor:
        """A constant of random values."""
        values = self._draw(np.dtype(dtype), within, whole, shape)
        return self.constant(values, quantization=quantization)

    def feeds(self) -> dict[str, Array]:
        """New values at each call."""
        return {name: self._draws[name](tensor.shape) for name, tensor in self.inputs.items()}

    def _as_output(self, result: Tensor) -> Tensor:
        if self._setting is Setting.INSIDE and result.rank:
            margin = self.given((*result.shape[:-1], 3), result.dtype, result.quantization)
            result = self.concat([self._relay(margin), result], -1, name=Neighbour.name)
        return result if self._setting is Setting.ALONE else self._relay(result)

    def _relay(self, x: Tensor) -> Tensor:
        return self.apply(Relay(), x, name=Neighbour.name)

    def _draw(
        self, dtype: np.dtype[Any], within: tuple[float, float] | None, whole: bool, shape: Shape
    ) -> Array:
        low, high = within or _usual_range(dtype)
        if dtype.kind == "f" and not whole:
            return np.asarray(self.rng.uniform(low, high, shape), dtype)
        return np.asarray(self.rng.integers(int(low), int(high) + 1, shape)).astype(dtype)


@attrs.frozen
class Case:
    name: str
    build: Callable[[CaseNetwork], Tensor | Sequence[Tensor]]


def _usual_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    if dtype.kind == "b":
        return 0, 1
    if dtype.kind != "f" and dtype.itemsize <= 2:
        most = np.iinfo(dtype).max
        return (-most, most) if dtype.kind == "i" else (0, most)
    return (-2, 2) if dtype.kind == "f" else (-50, 50)
