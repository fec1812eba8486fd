"""How a tensor's integers stand for real numbers."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from armnn.errors import InvalidArgumentError
from armnn.graph.shapes import Array


def _floats(values: ArrayLike) -> tuple[float, ...]:
    return tuple(np.asarray(values, np.float32).ravel().tolist())


def _integers(values: ArrayLike) -> tuple[int, ...]:
    return tuple(np.asarray(values, np.int64).ravel().tolist())


@attrs.frozen(cache_hash=True)
class Quantization:
    """`real = scale * (integer - zero_point)`, for a whole tensor or each index along `axis`."""

    scales: tuple[float, ...] = attrs.field(converter=_floats)
    zero_points: tuple[int, ...] = attrs.field(default=0, converter=_integers)
    axis: int | None = None

    def __attrs_post_init__(self) -> None:
        count = len(self.scales)
        if count == 0 or not all(math.isfinite(scale) and scale >= 0 for scale in self.scales):
            raise InvalidArgumentError("quantisation scales must be finite and not negative")
        if len(self.zero_points) not in (1, count):
            raise InvalidArgumentError(f"{count} scales have {len(self.zero_points)} zero points")
        if count > 1 and self.axis is None:
            raise InvalidArgumentError(f"{count} quantisation scales need an axis")

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        """The scale of a tensor that has only one."""
        self._require_per_tensor()
        return self.scales[0]

    @property
    def zero_point(self) -> int:
        """The zero point of a tensor that has only one."""
        self._require_per_tensor()
        return self.zero_points[0]

    def arrays(self, rank: int) -> tuple[Array, Array]:
        """Scales and zero points, shaped to broadcast against a tensor of this rank."""
        shape = [-1 if axis == self.axis else 1 for axis in range(rank)]
        return (
            np.array(self.scales, np.float32).reshape(shape),
            np.array(self.zero_points, np.int64).reshape(shape),
        )

    def _require_per_tensor(self) -> None:
        if self.per_channel:
            raise InvalidArgumentError("expected one quantisation scale, got one for each channel")
