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
    draw = generator.standard_normal if op.normal else generator.random
    return draw(op.shape, np.float32)
