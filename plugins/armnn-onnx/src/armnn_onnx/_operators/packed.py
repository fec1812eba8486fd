"""`DequantizePacked`: the block formats of GGUF files, decoded by ordinary operators."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import attrs
import numpy as np
from numpy.typing import ArrayLike
from onnx import TensorProto

from armnn.graph import Tensor, refuse_if
from armnn.ops import BinaryKind
from armnn_onnx._dtypes import numpy_dtype
from armnn_onnx._operators.context import Context, choose
from armnn_onnx._operators.registry import translates

_NONLINEAR_LEVELS = (-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113)
_DOUBLED_FLOAT4 = (0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12)


@attrs.frozen
class _BlockReader:
    """Reads the fields of all the blocks at once, each as float32 or uint8 [blocks, values]."""

    net: Context
    data: Tensor

    def octets(self, start: int, count: int) -> Tensor:
        return self.net.take(self.data, 1, start, start + count)

    def signed(self, start: int, count: int) -> Tensor:
        return self.look_up(np.arange(256).astype(np.int8), self.octets(start, count))

    def half(self, start: int) -> Tensor:
        low, high = (self.net.cast(self.octets(start + i, 1), np.int32) for i in range(2))
        every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
        return self.look_up(every_half, self.net.add(low, self.net.multiply(high, 256)))

    def fields(self, start: int, count: int, bits: int, run: int) -> Tensor:
        """Each `run` of bytes gives all its lowest fields, then all its next, and so on."""
        net, blocks = self.net, self.data.shape[0]
        runs = net.reshape(self.octets(start, count), (blocks, count // run, 1, run))
        shifts = np.arange(0, 8, bits, dtype=np.uint8)[:, None]
        fields = self.low_bits(net.binary(BinaryKind.SHIFT_RIGHT, runs, shifts), bits)
        return net.reshape(fields, (blocks, count * 8 // bits))

    def low_bits(self, x: Tensor, bits: int) -> Tensor:
        return self.net.binary(BinaryKind.AND, x, 2**bits - 1)

    def joined(self, low: Tensor, high: Tensor, bits: int) -> Tensor:
        return self.net.add(low, self.net.multiply(high, 2**bits))

    def look_up(self, table: ArrayLike, codes: Tensor) -> Tensor:
        levels = self.net.constant(table, np.float32)
        return self.net.gather(levels, self.net.cast(codes, np.int32), 0)

    def scaled(self, scale: Tensor, codes: Tensor, zero: int = 0) -> Tensor:
        """`scale * (codes - zero)`, where each scale serves as many codes in a row."""
        steps = self.net.subtract(self.net.cast(codes, np.float32), zero)
        return self.net.multiply(self.spread(scale, codes), steps)

    def spread(self, x: Tensor, like: Tensor) -> Tensor:
        repeats = np.arange(like.shape[1]) // (like.shape[1] // x.shape[1])
        return x if x.shape[1] == 1 else self.net.gather(x, repeats, 1)


def _plain(b: _BlockReader, *, bits: int, has_offset: bool) -> Tensor:
    """A half for the scale, perhaps one for an offset, any fifth bits, and then the low four."""
    start = 4 if has_offset else 2
    if bits == 5:
        codes = b.joined(b.fields(start + 4, 16, 4, 16), b.fields(start, 4, 1, 1), 4)
    else:
        codes = b.fields(start, 16, 4, 16)
    if has_offset:
        return b.net.add(b.scaled(b.half(0), codes), b.half(2))
    return b.scaled(b.half(0), codes, 2 ** (bits - 1))


def _eight_bits(b: _BlockReader, *, start: int) -> Tensor:
    return b.scaled(b.half(0), b.signed(start, 32))


def _nonlinear(b: _BlockReader) -> Tensor:
    return b.scaled(b.half(0), b.look_up(_NONLINEAR_LEVELS, b.fields(2, 16, 4, 16)))


def _float4(b: _BlockReader) -> Tensor:
    scale = b.look_up(np.exp2(np.arange(256) - 128), b.octets(0, 1))
    return b.scaled(scale, b.look_up(_DOUBLED_FLOAT4, b.fields(1, 16, 4, 16)))


def _less_minimums(
    b: _BlockReader, halves: int, scales: Tensor, minimums: Tensor, codes: Tensor
) -> Tensor:
    """Sub-blocks whose scales and minimums are themselves scaled, by two halves."""
    offsets = b.spread(b.scaled(b.half(halves + 2), minimums), codes)
    return b.net.subtract(b.scaled(b.scaled(b.half(halves), scales), codes), offsets)


def _two_bit_superblock(b: _BlockReader) -> Tensor:
    scales, minimums = b.net.split(b.fields(0, 16, 4, 16), [16, 16], 1)
    return _less_minimums(b, 80, scales, minimums, b.fields(16, 64, 2, 32))


def _three_bit_superblock(b: _BlockReader) -> Tensor:
    scales = b.joined(b.fields(96, 8, 4, 8), b.fields(104, 4, 2, 4), 4)
    codes = b.joined(b.fields(32, 64, 2, 32), b.fields(0, 32, 1, 32), 2)
    return b.scaled(b.scaled(b.half(108), scales, 32), codes, 4)


def _middle_superblock(b: _BlockReader, *, bits: int) -> Tensor:
    """Its eight scales and minimums have 6 bits. The last four of each are stored in two parts."""
    early = b.low_bits(b.octets(4, 8), 6)
    tops = b.net.binary(BinaryKind.SHIFT_RIGHT, b.octets(4, 8), 6)
    both = b.net.concat([early, b.joined(b.fields(12, 4, 4, 4), tops, 4)], 1)
    scales, minimums = (b.net.gather(both, np.r_[0:4, 8:12] + shift, 1) for shift in (0, 4))
    codes = b.fields(16 if bits == 4 else 48, 128, 4, 32)
    codes = b.joined(codes, b.fields(16, 32, 1, 32), 4) if bits == 5 else codes
    return _less_minimums(b, 0, scales, minimums, codes)


def _six_bit_superblock(b: _BlockReader) -> Tensor:
    codes = b.joined(b.fields(0, 128, 4, 64), b.fields(128, 64, 2, 32), 4)
    return b.scaled(b.scaled(b.half(208), b.signed(192, 16)), codes, 32)


# The values and bytes of a block, and its decoder.
_FORMATS: dict[str, tuple[int, int, Callable[[_BlockReader], Tensor]]] = {
    "gguf:q4_0": (32, 18, partial(_plain, bits=4, has_offset=False)),
    "gguf:q4_1": (32, 20, partial(_plain, bits=4, has_offset=True)),
    "gguf:q5_0": (32, 22, partial(_plain, bits=5, has_offset=False)),
    "gguf:q5_1": (32, 24, partial(_plain, bits=5, has_offset=True)),
    "gguf:q8_0": (32, 34, partial(_eight_bits, start=2)),
    "gguf:q8_1": (32, 36, partial(_eight_bits, start=4)),
    "gguf:iq4_nl": (32, 18, _nonlinear),
    "gguf:mxfp4": (32, 17, _float4),
    "gguf:q2_k": (256, 84, _two_bit_superblock),
    "gguf:q3_k": (256, 110, _three_bit_superblock),
    "gguf:q4_k": (256, 144, partial(_middle_superblock, bits=4)),
    "gguf:q5_k": (256, 176, partial(_middle_superblock, bits=5)),
    "gguf:q6_k": (256, 210, _six_bit_superblock),
}


@translates("DequantizePacked")
def dequantize_packed(
    net: Context,
    x: Tensor,
    *,
    format: str,
    shape: Sequence[int],
    output_dtype: int = TensorProto.FLOAT,
) -> Tensor:
    values, size, decode = choose("format", format, _FORMATS)
    count = math.prod(shape) // values
    misfit = not shape or shape[-1] % values or x.dtype != np.uint8 or x.shape != (count * size,)
    refuse_if(misfit, f"{x} does not hold {list(shape)} values as {format}")
    decoded = decode(_BlockReader(net, net.reshape(x, (count, size))))
    return net.cast(net.reshape(decoded, shape), numpy_dtype(output_dtype))
