"""The values at which operators go wrong: extreme, out of range, tied and not finite."""

import numpy as np

_TIES = (0, 0.5, 1, 1.5, 2, 2.5, 3, 6)
_LARGE = (20, 87.5, 88.5, 104, 127.5, 128.5, 255.9, 300, 4e4, 7e4, 2**24, 2**31, 2**32, 2**63, 1e20)
_SMALL = (1e-40, 1e-20, 1e-6, 0.1, 0.49999997, 0.99999994)
_WHOLE = (0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, 255, 256, 46341, 2**24 + 1, 2**31, 2**53 + 1)

KINDS = ("tied", "extreme", "not finite")


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        sizes = [size for size in (*_TIES, *_LARGE, *_SMALL) if size < largest]
        sizes = np.array([*sizes, largest, np.inf], dtype)
        return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = {*_WHOLE, *(-size for size in _WHOLE), least, least + 1, most - 1, most}
    return np.array(sorted(value for value in values if least <= value <= most), dtype)


def every_pair(first, second):
    """Two vectors that hold each pair of the two types' edge values."""
    return [grid.ravel() for grid in np.meshgrid(edge_values(first), edge_values(second))]


def spoilt(array, kind, rng):
    """The array with values of one of `KINDS`. Some stay ordinary, to show what spreads."""
    if array.dtype.kind == "b" or not array.size:
        return array
    if kind == "tied":
        few = rng.choice(array.ravel(), 3)
        return _mixed(array, np.round(2 * few) / 2 if array.dtype.kind == "f" else few, 1, rng)
    if array.dtype.kind != "f":
        limits = np.iinfo(array.dtype)
        return _mixed(array, [limits.min, limits.max], 1 if kind == "extreme" else 0.1, rng)
    if kind == "extreme":
        return np.asarray(array * array.dtype.type(rng.choice([1e-12, 100, 1e4])))
    return _mixed(array, [rng.choice([np.nan, np.inf, -np.inf])], min(2 / array.size, 0.5), rng)


def _mixed(array, values, share, rng):
    others = rng.choice(np.array(values, array.dtype), array.shape)
    return np.where(rng.random(array.shape) < share, others, array)
