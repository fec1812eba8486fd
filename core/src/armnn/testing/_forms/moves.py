"""Operators that move or pick elements."""

from collections.abc import Iterator
from typing import Any

from armnn import ops
from armnn.testing._cases.single import Given
from armnn.testing._forms.form import ANY, FLOAT32, INT32, Form, Numbers

_SHAPE = ("height", 5, "width")
_CUBE = (5, 5, 5, "length")


def forms() -> Iterator[Form]:
    yield Form("", ops.Reshape((-1, 5)), _one, ANY, {"shape": ((5, -1),)})
    yield Form("", ops.Transpose((1, 0, 2)), _one, ANY, {"axes": ((2, 0, 1), (0, 2, 1))})
    shape = {"shape": ((2, 7, 5, 3),)}
    yield Form("", ops.Broadcast((4, 5, 3)), lambda _, numbers: [numbers.given(5, 1)], ANY, shape)
    yield Form("", ops.Concat(0), lambda *given: _one(*given) * 2, ANY, {"axis": (1, 2)})
    values: dict[str, Any] = {
        "starts": ((2, 0, -6),),
        "stops": ((None, 4, -1),),
        "steps": ((2, 1, 3), (1, -1, 1)),
    }
    yield Form("", ops.Slice((1, None, None), (-1, None, None), (1, 1, 1)), _one, ANY, values)
    values = {"widths": (((0, 0), (3, 1), (0, 2)),), "value": (2.0,)}
    yield Form("", ops.Pad(((0, 1), (2, 0), (3, 2))), _one, ANY, values)
    yield Form("", ops.Gather(), _indexed, ANY, {"axis": (1, 2)})
    yield Form("", ops.GatherNd(), _indexed, ANY, {"batch_rank": (1,)})
    yield Form("", ops.ScatterNd(), _scattered, [FLOAT32, INT32])


def _one(op: Any, numbers: Numbers) -> list[Given]:
    return [numbers.given(*_SHAPE)]


def _indexed(op: Any, numbers: Numbers) -> list[Given]:
    """Some indices are negative, so an operator that does not wrap must refuse them."""
    return [numbers.given(*_CUBE), Given((5, 2), "int64", within=(-5, 4))]


def _scattered(op: Any, numbers: Numbers) -> list[Given]:
    return [*_indexed(op, numbers), numbers.given(5, *_CUBE[2:])]
