"""Softmax from 8 bits to 8 bits, as `fixed_point.softmax` defines it."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.fixed_point import Fractions
from armnn_cpuacc.jit.kernel import kernel, staged, subroutine
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import entry, read, store

_WORDS = Fractions(32)
_ONE = _WORDS.one
_SUM_BITS = 12  # The integer bits of a sum of exponentials.
# Newton's method starts from a line. These have 2 integer bits.
_INTERCEPT, _SLOPE, _NEWTON_ONE = (_WORDS.constant(x, 2) for x in (48 / 17, -32 / 17, 1))


@attrs.frozen
class ByteSoftmaxVariant:
    dtype: str


class ByteSoftmaxParameters(NamedTuple):
    source: Word
    target: Word
    length: Word
    inner: Word
    exponentials: Word
    least: Word  # Of the output's type.


@kernel
def softmax_lines(v: ByteSoftmaxVariant, p: ByteSoftmaxParameters, begin: int, end: int) -> None:
    """[outer, length, inner]. Units are the lines along `length`."""
    for unit in range(begin, end):
        first = unit // p.inner * p.length * p.inner + unit % p.inner
        stop, largest, total = first + p.length * p.inner, -128, 0
        for at in range(first, stop, p.inner):
            largest = max(largest, _element(v, p, at))
        for at in range(first, stop, p.inner):
            exponential = entry(p.exponentials, largest - _element(v, p, at))
            total += (exponential + (1 << _SUM_BITS - 1)) >> _SUM_BITS
        total, spare = min(total, _ONE), 0
        while total << spare <= _ONE:
            spare += 1
        inverse, shift = _reciprocal((total << spare) - 2**31), 23 + _SUM_BITS - spare
        for at in range(first, stop, p.inner):
            share = _multiply(inverse, entry(p.exponentials, largest - _element(v, p, at)))
            _store(p, at, min((share + (1 << shift - 1)) >> shift, 255))


@staged
def _element(v: ByteSoftmaxVariant, p: ByteSoftmaxParameters, at: Word) -> Word:
    return read(p.source + at, v.dtype).astype(np.int64)


@staged
def _store(p: ByteSoftmaxParameters, at: Word, steps: Word) -> None:
    store(p.target + at, (steps + p.least).astype(np.uint8))


@staged
def _multiply(a: Word, b: Word) -> Word:
    return (a * b + 2**30) >> 31


@subroutine
def _reciprocal(excess: int) -> int:
    """Return `1 / (1 + excess)`. Both are fractions."""
    half = (excess + _ONE + 1) >> 1
    inverse: int = _INTERCEPT + _multiply(half, _SLOPE)
    for _ in range(3):
        inverse += 4 * _multiply(inverse, _NEWTON_ONE - _multiply(half, inverse))
    return min(2 * inverse, _ONE)
