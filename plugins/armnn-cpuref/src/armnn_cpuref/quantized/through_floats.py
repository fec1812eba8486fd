"""What has no integer definition is computed on real numbers, and quantised again."""

import attrs
import numpy as np

from armnn import fixed_point, ops
from armnn.graph import Array, Node, Tensor
from armnn.ops import Rounding
from armnn_cpuref.quantized.common import quantized_kernel, shares_one_scale
from armnn_cpuref.registry import Kernel, Priority, kernel_for


def _float_kernel(node: Node) -> Kernel | None:
    if not all(tensor.quantization for tensor in (*node.inputs, node.output)):
        return None
    match node.op:
        case ops.Concat() | ops.Reduce() | ops.Resize() if shares_one_scale(node):
            return None  # They pick among stored values, or have a kernel of their own.
    *inputs, output = (Tensor(x.shape, np.float32) for x in (*node.inputs, node.output))
    return kernel_for(attrs.evolve(node, inputs=tuple(inputs), outputs=(output,)))


@quantized_kernel(
    *(ops.Unary, ops.Binary, ops.Clamp, ops.Softmax, ops.Reduce, ops.CumSum),
    *(ops.Pool2d, ops.Pool3d, ops.Resize, ops.Concat),
    constants=_float_kernel,
    priority=Priority.THROUGH_FLOATS,
)
def through_floats(node: Node, compute: Kernel, *arrays: Array) -> Array:
    (real,) = compute(*map(fixed_point.dequantize, arrays, node.inputs))
    return fixed_point.quantize(real, node.output, getattr(node.op, "rounding", Rounding.DOUBLE))
