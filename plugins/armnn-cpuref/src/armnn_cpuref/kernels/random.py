"""Noise."""

from typing import cast

import numpy as np

from armnn import ops
from armnn.graph import Array, Node
from armnn_cpuref.registry import kernel


@kernel(ops.Random)
def noise(node: Node) -> Array:
    op = cast(ops.Random, node.op)
    generator = np.random.default_rng(op.seed)
    if op.normal:
        return generator.standard_normal(op.shape, np.float32)
    below_one = 1 - np.finfo(op.dtype).epsneg  # Or float16 would round some values up to 1.
    return np.asarray(np.minimum(generator.random(op.shape, np.float32), below_one))
