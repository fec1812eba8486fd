"""Resizing an image."""

from armnn import ops
from armnn.graph import Tensor, refuse_if
from armnn.network import integers
from armnn_tflite._operators.context import Context
from armnn_tflite._operators.lowering import lowers


@lowers("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(net: Context, x: Tensor, size: Tensor) -> Tensor:
    corners, centers = net.options.align_corners, net.options.half_pixel_centers
    height, width = integers(size)
    method = ops.ResizeMethod.NEAREST
    if net.name == "RESIZE_BILINEAR":
        method = ops.ResizeMethod.BILINEAR
        refuse_if(corners and centers, "it cannot both align corners and use half-pixel centres")
    return net.apply(ops.Resize((height, width), method, corners, centers), x)
