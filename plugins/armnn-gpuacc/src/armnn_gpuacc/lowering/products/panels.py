"""Weights in the order in which the lanes of kernels/panel.h load them."""

from __future__ import annotations

import numpy as np

from armnn.graph import Array

PANEL = 32
"""Output channels that a warp makes at once."""
ITEMS = 256
"""In a work-group of a kernel that multiplies panels."""
STEP_BYTES = 32


def in_panels(rows: Array) -> Array:
    """Takes a row for each output channel, and pads them to whole panels and steps."""
    step = STEP_BYTES // rows.itemsize
    rows = np.pad(rows, ((0, -len(rows) % PANEL), (0, -rows.shape[1] % step)))
    # A channel is (panel, quarter q, load l, fragment f, column c), and a depth (step, quarter, e).
    axes = rows.reshape(len(rows) // PANEL, 4, 2, 2, 2, -1, 4, step // 4)
    by_lane: Array = np.einsum("pqlfcste->pslqctfe", axes)
    return by_lane.reshape(rows.shape)
