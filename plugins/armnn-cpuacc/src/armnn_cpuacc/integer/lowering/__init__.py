"""From quantised nodes to calls of the integer kernels. Importing a module registers its own."""

# Of two lowerings that take a node, the first gets it: depthwise must come before products.
from armnn_cpuacc.integer.lowering import (  # noqa: F401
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
