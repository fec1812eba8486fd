"""Operators that move or pick elements."""

from collections.abc import Iterator

from armnn import ops
from armnn.testing._case import Case
from armnn.testing._cases.single import Fixed, Given, single

_X = Given((3, 5, 37))
_ROWS = Given((4, 2), "int64", within=(-3, 2))


def cases() -> Iterator[Case]:
    yield single("float32", ops.Reshape((15, 37)), _X)
    yield single("float32", ops.Transpose((2, 0, 1)), _X)
    yield single("int8", ops.Transpose((0, 2, 1)), _X._replace(dtype="int8"))
    yield single("float32", ops.Broadcast((2, 3, 5, 37)), Given((3, 1, 37)))
    yield single("last axis", ops.Concat(-1), _X, Given((3, 5, 2)), Fixed((3, 5, 7)))
    yield single("first axis", ops.Concat(0), _X, _X)
    yield single("a box", ops.Slice((1, None, 3), (3, 4, 30), (1, 1, 1)), _X)
    yield single("backwards", ops.Slice((None, None, 30), (None, None, 2), (-1, 2, -3)), _X)
    for mode in ops.PadMode:
        yield single(mode, ops.Pad(((0, 1), (2, 0), (3, 2)), mode, value=0.5), _X)
    yield single("negative indices", ops.Gather(1), _X, _ROWS)
    yield single("a table", ops.Gather(), Fixed((11, 37)), Given((2, 7), "int32", within=(0, 10)))
    yield single("negative indices", ops.GatherNd(), _X, _ROWS)
    yield single("adding", ops.ScatterNd(ops.ScatterKind.ADD), _X, _ROWS, Given((4, 37)))
    yield single("bool", ops.NonZero(), Given((3, 7), "bool"))
    yield single("int32", ops.Unique(), Given((19, 2), "int32", within=(0, 2)))
