"""The kernels for quantised tensors. Their constants come from `armnn.fixed_point`."""

from armnn_cpuref.quantized import (  # noqa: F401
    conversion,
    elementwise,
    images,
    lstm,
    products,
    reduction,
    through_floats,
)
