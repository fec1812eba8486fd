"""Pooling regions of an image, from samples that lie between its pixels."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import attrs
import numpy as np

from armnn import ops
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Value, Word, constant
from armnn_cpuacc.jit.vector import (
    clamp,
    fma,
    lanewise,
    load,
    maximum,
    minimum,
    read,
    store,
    where,
)
from armnn_cpuacc.kernels.formula import FLOAT
from armnn_cpuacc.kernels.functions import larger
from armnn_cpuacc.kernels.indices import report

_MOST_SAMPLES = ops.RoiAlign.MOST_SAMPLES


@attrs.frozen
class RegionVariant:
    takes_maximum: bool
    lanes: int


class RegionParameters(NamedTuple):
    source: Word
    images: Word
    height: Word
    width: Word
    channels: Word
    regions: Word
    which: Word
    target: Word
    rows: Word
    columns: Word
    samples: Word
    bad_image: Word  # Two faults.
    too_large: Word


@kernel
def pool_regions(v: RegionVariant, p: RegionParameters, begin: int, end: int) -> None:
    """Units are regions."""
    pixel_bytes = FLOAT * p.channels
    for region in range(begin, end):
        image = read(p.which + 8 * region)
        top, bin_height, down = _bins(p, region, 0, p.rows)
        left, bin_width, across = _bins(p, region, 1, p.columns)
        if not 0 <= image < p.images:
            report(p.bad_image, image)
            continue
        if max(down, across) > _MOST_SAMPLES:
            store(p.too_large, 1)
            continue
        source = p.source + image * p.height * p.width * pixel_bytes
        for cell in range(p.rows * p.columns):
            target = p.target + (region * p.rows * p.columns + cell) * pixel_bytes
            for channel in range(0, p.channels, v.lanes):
                totals, count = _start(v, down * across), p.channels - channel
                for i in range(down):
                    rows = _taps(top, bin_height, cell // p.columns, i, down, p.height)
                    for j in range(across):
                        columns = _taps(left, bin_width, cell % p.columns, j, across, p.width)
                        totals = _sample(
                            v, p, totals, source + FLOAT * channel, rows, columns, count
                        )
                store(target + FLOAT * channel, _finish(v, totals, down * across), count)


@staged
def _bins(p: RegionParameters, region: Word, axis: Word, cells: Word) -> tuple[Word, Word, Word]:
    """Along an axis: the region's start, a bin's size, and its samples, too many for a NaN."""
    start, size = (read(p.regions + FLOAT * (4 * region + axis + n), np.float32) for n in (0, 2))
    step = size / cells.astype(np.float32)
    fitting = maximum(where(step <= _MOST_SAMPLES, lanewise("ceil", step), _MOST_SAMPLES + 1), 0)
    return start, step, where(p.samples > 0, p.samples, fitting.astype(np.int64))


@staged
def _taps(
    start: Word, step: Word, cell: Word, sample: Word, samples: Word, size: Word
) -> list[list[Word]]:
    """The two pixels around a sample, each with its weight."""
    cell, sample, samples, end = (n.astype(np.float32) for n in (cell, sample, samples, size))
    place = start + cell * step + (sample + 0.5) * step / samples
    counts = (place >= -1.0) & (place <= end)
    place = where(counts, clamp(place, 0.0, end - 1.0), 0.0)
    low = minimum(place.astype(np.int64), size - 1)
    fraction = place - low.astype(np.float32)
    return [[low, where(counts, 1.0 - fraction, 0.0)], [minimum(low + 1, size - 1), fraction]]


@staged
def _start(v: RegionVariant, samples: Word) -> Value:
    zeros = constant(0, np.float32, v.lanes)
    return where(samples > 0, -np.inf, zeros) if v.takes_maximum else zeros


@staged
def _sample(
    v: RegionVariant,
    p: RegionParameters,
    totals: Value,
    source: Word,
    rows: list[list[Word]],
    columns: list[list[Word]],
    count: Word,
) -> Value:
    for (y, row_weight), (x, column_weight) in itertools.product(rows, columns):
        pixel = load(source + FLOAT * p.channels * (y * p.width + x), v.lanes, count=count)
        weight = row_weight * column_weight
        totals = larger(totals, pixel * weight) if v.takes_maximum else fma(pixel, weight, totals)
    return totals


@staged
def _finish(v: RegionVariant, totals: Value, samples: Word) -> Value:
    return totals if v.takes_maximum else totals / maximum(samples, 1)
