"""The kernels for quantised tensors. Their constants come from `armnn.fixed_point`."""

# The kernel that is registered last is asked first: the plain ones, the fallback, then the rest.
from armnn_cpuref import kernels  # noqa: F401  # isort: skip
from armnn_cpuref.quantized import through_floats  # noqa: F401  # isort: skip
from armnn_cpuref.quantized import (  # noqa: F401
    conversion,
    elementwise,
    images,
    lstm,
    products,
    reduction,
)
