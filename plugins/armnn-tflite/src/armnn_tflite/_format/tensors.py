"""Tensors as a file declares them, and the encodings of their data."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

from armnn import ops
from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import (
    UNKNOWN,
    Array,
    Builder,
    Constant,
    Limits,
    Quantization,
    Shape,
    Tensor,
    refuse_if,
)
from armnn.reader import ModelFile
from armnn_tflite._format import schema
from armnn_tflite._format.flatbuffer import FlatBuffer, Table
from armnn_tflite._format.sparse import dense_positions

_Item = TypeVar("_Item")

_PLAIN = {"bool", "float16", "float32", "float64"} | {
    f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}
# Types that only constants may have -> their bits, and the dtype that they are widened to.
_NARROW = {"int2": (2, "int8"), "int4": (4, "int8"), "uint4": (4, "uint8"), "bfloat16": (16, "f4")}
_BLOCKWISE = 2
_MOST_DIMENSIONS = 32


def pick(items: Sequence[_Item], index: int, kind: str) -> _Item:
    """`items[index]`, for an index that comes from the file."""
    refuse_if(not 0 <= index < len(items), f"there is no {kind} number {index}")
    return items[index]


def is_complex(tensor: Table) -> bool:
    return schema.TENSOR_TYPES.get(tensor.type) == "complex64"


class TensorDecoder:
    def __init__(
        self, file: ModelFile, flat: FlatBuffer, buffers: Sequence[Table], limits: Limits
    ) -> None:
        self._file, self._flat, self._buffers, self._limits = file, flat, buffers, limits

    def decode(self, tables: Sequence[Table], index: int) -> Tensor:
        """Tensor `index` of a subgraph's `tables`."""
        table = pick(tables, index, "tensor")
        name = table.name or f"tensor_{index}"
        try:
            tensor = self._decode(table, name)
            quantization = table.quantization
            if quantization and quantization.details_type:
                bits = _NARROW.get(schema.TENSOR_TYPES[table.type], (8,))[0]
                return self._dequantize_blocks(tensor, bits, quantization, tables)
        except (InvalidArgumentError, UnsupportedError) as error:
            raise type(error)(f"tensor {name!r}: {error}") from error
        return tensor

    def _decode(self, table: Table, name: str) -> Tensor:
        kind = schema.TENSOR_TYPES.get(table.type, "an unknown type")
        if is_complex(table):
            kind = "int64"  # See `_operators.spectra`.
        shape = table.shape
        refuse_if(len(shape) > _MOST_DIMENSIONS, f"it has {len(shape)} dimensions")
        if table.external_buffer:
            raise UnsupportedError("its data is in another file; convert to a single .tflite file")
        offset, size = self.extent(table.buffer)
        has_data = size > 0 and not table.is_variable
        if kind not in _PLAIN and not (kind in _NARROW and has_data):
            raise UnsupportedError(f"it is of {kind}; only real numbers and booleans are supported")
        dtype = np.dtype(_NARROW[kind][1] if kind in _NARROW else kind)
        constant = None
        if has_data:
            refuse_if(min(shape, default=0) < 0, f"a constant cannot have shape {shape}")
            self._limits.check("tensor_bytes", math.prod(shape) * dtype.itemsize, repr(name))
            constant = self._constant(table, kind, dtype, offset, size)
        elif not table.is_variable:
            shape = tuple(
                UNKNOWN if size == -1 else size for size in table.shape_signature or shape
            )
        quantization = _quantization(table.quantization, dtype, has_data)
        return Tensor(shape, dtype, quantization, name, constant=constant)

    def extent(self, index: int) -> tuple[int, int]:
        """The offset and size of a buffer, which may lie after the flatbuffer in a large model."""
        if index == 0 and not self._buffers:
            return 0, 0
        buffer = pick(self._buffers, index, "buffer")
        return (buffer.offset, buffer.size) if buffer.offset > 1 else buffer.data

    def _constant(
        self, table: Table, kind: str, dtype: np.dtype[Any], offset: int, size: int
    ) -> Constant:
        shape, sparsity = table.shape, table.sparsity
        if not sparsity:
            return self._elements(kind, dtype, shape, offset, size)
        positions = dense_positions(self._flat, sparsity, shape)
        values = self._elements(kind, dtype, positions.shape, offset, size)

        def scatter(where: Array, stored: Array) -> Array:
            dense = np.zeros(math.prod(shape), dtype)
            dense[where] = stored
            return dense

        return Constant.derived("densify", shape, dtype, scatter, Constant.of(positions), values)

    def _elements(
        self, kind: str, dtype: np.dtype[Any], shape: Shape, offset: int, size: int
    ) -> Constant:
        count = math.prod(shape)
        bits = _NARROW[kind][0] if kind in _NARROW else 8 * dtype.itemsize
        needed = (count * bits + 7) // 8
        refuse_if(size < needed, f"shape {shape} needs {needed} bytes, and its buffer has {size}")
        if kind in _PLAIN:
            return self._file.constant(offset, shape, dtype)

        def widen(packed: Array) -> Array:
            if kind == "bfloat16":
                return (packed.view("<u2").astype(np.uint32) << 16).view(dtype)
            # Move each field to the top of a byte, so that shifting back extends its sign.
            shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            at_top = (packed[:, None] << shifts).view(dtype)
            return np.ravel(at_top >> (8 - bits))[:count]

        packed = self._file.constant(offset, (needed,), np.uint8)
        return Constant.derived(kind, shape, dtype, widen, packed)

    def _dequantize_blocks(
        self, x: Tensor, bits: int, parameters: Table, tables: Sequence[Table]
    ) -> Tensor:
        """Weights with a scale for each run of their last axis, as floats."""
        details = Table(self._flat, parameters.details, schema.BLOCKWISE)
        known = parameters.details_type == _BLOCKWISE and not details.has_unknown_fields()
        if not known or details.zero_points >= 0 or x.constant is None:
            raise UnsupportedError("its quantisation scheme is unknown; convert it per channel")
        scales = self._decode(pick(tables, details.scales, "tensor"), "")
        block = details.block_size
        if scales.constant is None or block < 1 or scales.size * block != x.size:
            raise InvalidArgumentError(f"its scales do not fit blocks of {block}")
        return _blockwise(x, x.constant, scales.constant, block, bits)


def _blockwise(x: Tensor, stored: Constant, scales: Constant, block: int, bits: int) -> Tensor:
    """The weights as floats.

    A matrix also gets a `BlockDequantize` as its origin, from which a backend can keep it packed.
    """

    def scale(values: Array, factors: Array) -> Array:
        return values.reshape(-1, block) * factors.astype(np.float32).reshape(-1, 1)

    floats = Constant.derived("blocks", x.shape, np.dtype(np.float32), scale, stored, scales)
    if x.rank != 2 or x.shape[1] % block or block % 8 or x.dtype != np.int8:
        return Tensor(x.shape, np.float32, name=x.name, constant=floats)
    op = ops.BlockDequantize(bits, x.shape[1])
    offset = np.uint8(2 ** (bits - 1))  # It makes the codes unsigned.

    def pack(values: Array) -> Array:
        return op.pack(values.view(np.uint8) + offset, block)

    shape = (x.shape[0], x.shape[1] // block, block * bits // 8)
    codes = Constant.derived(f"pack {op}", shape, np.dtype(np.uint8), pack, stored)
    wide = Constant.derived("widen", shape[:2], np.dtype(np.float32), np.asarray, scales)
    builder = Builder()
    zero_point = builder.constant(offset, np.float32)
    builder.apply(op, builder.constant(codes), builder.constant(wide), zero_point)
    return Tensor(x.shape, np.float32, name=x.name, constant=floats, origin=builder.nodes[0])


def _quantization(table: Table | None, dtype: np.dtype[Any], has_data: bool) -> Quantization | None:
    # Wide constants are biases. Their scale follows from the others, and old converters gave
    # them the weights' axis.
    if table is None or dtype.kind not in "iu" or (has_data and dtype.itemsize > 2):
        return None
    scales, zero_points = table.scales, table.zero_points or (0,)
    if scales in ((), (0.0,)):
        return None
    limits = np.iinfo(dtype)
    outside = min(zero_points) < limits.min or max(zero_points) > limits.max
    refuse_if(outside, f"its zero point is outside the range of {dtype}")
    if len(scales) == 1:
        return Quantization(scales, zero_points[0])
    return Quantization(scales, zero_points, table.axis)
