"""Rotary embedding. It may work in place."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import fma, load, shuffle, store
from armnn_cpuacc.kernels.formula import FLOAT


@attrs.frozen
class RotaryVariant:
    lanes: int
    depth: int  # The features of a head.
    turned: int  # How many of them are turned.
    interleaved: bool


class RotaryParameters(NamedTuple):
    heads: Word
    angle_rows: Word  # Sequences that share their cosines and sines start again after so many.
    source: Word
    source_stride: Word
    cos: Word
    cos_stride: Word
    sin: Word
    sin_stride: Word
    target: Word
    target_stride: Word


@kernel
def rotate_rows(v: RotaryVariant, p: RotaryParameters, begin: int, end: int) -> None:
    for row in range(begin, end):
        source, target = p.source + row * p.source_stride, p.target + row * p.target_stride
        cos = p.cos + row % p.angle_rows * p.cos_stride
        sin = p.sin + row % p.angle_rows * p.sin_stride
        for head in range(0, FLOAT * v.depth * p.heads, FLOAT * v.depth):
            _rotate_head(v, source + head, cos, sin, target + head)


@staged
def _rotate_head(v: RotaryVariant, source: Word, cos: Word, sin: Word, target: Word) -> None:
    def vectors(start: int, stop: int) -> list[tuple[int, int | None]]:
        """Return the offset of each, and its count if it is not whole."""
        firsts = range(start, stop, v.lanes)
        return [(FLOAT * at, stop - at if stop - at < v.lanes else None) for at in firsts]

    def turn(x: Value, partner: Value, offset: int, count: int | None) -> None:
        cosines, sines = (load(row + offset, v.lanes, count=count) for row in (cos, sin))
        store(target + offset, fma(x, cosines, partner * sines), count)

    if v.interleaved:
        signs = constant([-1, 1] * (v.lanes // 2), np.float32, v.lanes)
        for offset, count in vectors(0, v.turned):
            x = load(source + offset, v.lanes, count=count)
            turn(x, shuffle(x, x, [lane ^ 1 for lane in range(v.lanes)]) * signs, offset, count)
    else:
        half = FLOAT * v.turned // 2
        for offset, count in vectors(0, v.turned // 2):
            a, b = (load(source + at, v.lanes, count=count) for at in (offset, offset + half))
            turn(a, -b, offset, count)
            turn(b, a, offset + half, count)
    for offset, count in vectors(v.turned, v.depth):
        store(target + offset, load(source + offset, v.lanes, count=count), count)
