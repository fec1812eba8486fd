"""One step of the integer LSTM, from its gates' sums. Activations are tables of every int16."""

from __future__ import annotations

from typing import NamedTuple

import attrs
import numpy as np

from armnn.fixed_point import Rescale
from armnn.graph import Array
from armnn_cpuacc.jit.kernel import kernel, staged
from armnn_cpuacc.jit.value import Word
from armnn_cpuacc.jit.vector import clamp, entry, read, store, where

_LEAST, _ONE = -(2**15), 2**15 - 1


@attrs.frozen
class CellVariant:
    gates: int


class CellParameters(NamedTuple):
    units: Word
    input_sums: Word  # int32 [batch, gates, units], as is `recurrent_sums`.
    recurrent_sums: Word
    input_rescales: Word
    recurrent_rescales: Word
    product_rescale: Word
    sigmoids: Word
    tanhs: Word
    cell_tanhs: Word
    update_shift: Word
    cell_low: Word
    cell_high: Word
    zero_point: Word
    old_cell: Word
    cell: Word
    hidden: Word


def rescale_table(rescale: Rescale) -> Array:
    """Return four words for each factor."""
    fields = rescale.multiplier, rescale.nudge, rescale.negative_nudge, rescale.shift
    return np.stack(np.broadcast_arrays(*fields), -1, dtype=np.int64)


@kernel
def update_cells(v: CellVariant, p: CellParameters, begin: int, end: int) -> None:
    """Units are the members of a batch."""
    for member in range(begin, end):
        for unit in range(p.units):
            _update(v, p, member, unit)


@staged
def _update(v: CellVariant, p: CellParameters, member: Word, unit: Word) -> None:
    def total(gate: int) -> Word:
        row = gate * p.units + unit
        at = 4 * (member * v.gates * p.units + row)
        input_sums = _rescaled(read(p.input_sums + at, np.int32), p.input_rescales, row)
        recurrent_sums = _rescaled(read(p.recurrent_sums + at, np.int32), p.recurrent_rescales, row)
        return clamp(clamp(input_sums, _LEAST, _ONE) + recurrent_sums, _LEAST, _ONE)

    # Without an input gate of its own, the cell takes in what it does not keep.
    *input_gate, forget_gate, candidate, output = map(total, range(v.gates))
    kept = _look_up(p.sigmoids, forget_gate)
    taken = _look_up(p.sigmoids, *input_gate) if input_gate else _ONE - kept
    place = member * p.units + unit
    old = read(p.old_cell + 2 * place, np.int16).astype(np.int64)
    update = _shifted(taken * _look_up(p.tanhs, candidate), p.update_shift)
    cell = clamp(_shifted(kept * old, 15) + update, p.cell_low, p.cell_high)
    product = _look_up(p.sigmoids, output) * _look_up(p.cell_tanhs, cell)
    hidden = _rescaled(product, p.product_rescale, 0) + p.zero_point
    store(p.cell + 2 * place, cell.astype(np.int16))
    store(p.hidden + place, clamp(hidden, -128, 127).astype(np.int8))


def _look_up(table: Word, x: Word) -> Word:
    return read(table + 2 * (x - _LEAST), np.int16).astype(np.int64)


def _rescaled(x: Word, table: Word, row: Word) -> Word:
    multiplier, nudge, negative_nudge, shift = (entry(table, 4 * row + word) for word in range(4))
    product = x.astype(np.int64) * multiplier
    return (product + where(product < 0, negative_nudge, nudge)) >> shift


def _shifted(x: Word, bits: Word) -> Word:
    """Divide by a power of two, with halves going away from zero."""
    return (x + (1 << bits - 1) + (x >> 63)) >> bits
