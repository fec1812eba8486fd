"""From quantised nodes to calls of the integer kernels. Importing a module registers its own."""

from armnn_cpuacc.integer.lowering import (  # noqa: F401
    arithmetic,
    conversion,
    depthwise,
    dynamic,
    elementwise,
    products,
    recurrent,
    reduction,
    resize,
    sums,
    wide,
)
