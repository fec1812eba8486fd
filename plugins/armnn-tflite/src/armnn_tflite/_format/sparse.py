"""Sparse tensors: each dimension is dense or compressed, in any order, perhaps in blocks."""

import math

import numpy as np

from armnn.graph import Array, Shape, dense_strides, refuse_if
from armnn_tflite._format import schema
from armnn_tflite._format.flatbuffer import FlatBuffer, Table


def dense_positions(flat: FlatBuffer, sparsity: Table, shape: Shape) -> Array:
    """For each stored value, its index in the flattened dense tensor."""
    order, dimensions = sparsity.traversal_order, sparsity.dimensions
    blocked, rank = sparsity.block_map, len(shape)
    whole = sorted(order) == list(range(rank + len(blocked))) and len(dimensions) == len(order)
    refuse_if(not whole or math.prod(shape) == 0, "its sparse layout does not fit its shape")

    # Axis `rank + i` runs inside the blocks of axis `blocked[i]`.
    sizes, strides = list(shape), list(dense_strides(shape))
    for inner, outer in enumerate(blocked, start=rank):
        block = dimensions[order.index(inner)].size
        refuse_if(not 0 <= outer < rank or block < 1 or sizes[outer] % block, "its blocks misfit")
        sizes.append(block)
        strides.append(strides[outer])
        sizes[outer] //= block
        strides[outer] *= block

    positions = np.zeros(1, np.int64)
    for axis, dimension in zip(order, dimensions, strict=True):
        if dimension.is_sparse:
            counts = np.diff(_indices(flat, dimension.segments_type, dimension.segments))
            indices = _indices(flat, dimension.indices_type, dimension.indices)
            fits = len(counts) == len(positions) and counts.sum() == len(indices)
            inside = (counts >= 0).all() and ((indices >= 0) & (indices < sizes[axis])).all()
            refuse_if(not (fits and inside), "its sparse indices do not fit its shape")
            positions = positions.repeat(counts) + indices * strides[axis]
        else:
            positions = np.add.outer(positions, np.arange(sizes[axis]) * strides[axis]).ravel()
    return positions


def _indices(flat: FlatBuffer, kind: int, position: int | None) -> Array:
    refuse_if(kind not in schema.INDEX_VECTORS, "a sparse dimension has no indices")
    return np.array(Table(flat, position, schema.INDEX_VECTORS[kind]).values, np.int64)
