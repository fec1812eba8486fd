"""The kernels for floats, integers and booleans. Importing a module registers its own."""

from armnn_cpuref.kernels import (  # noqa: F401
    attention,
    blocks,
    convolution,
    detection,
    elementwise,
    indexing,
    layout,
    linear,
    pooling,
    random,
    recurrent,
    reduction,
    regions,
    resize,
    selection,
    signal,
    trees,
)
