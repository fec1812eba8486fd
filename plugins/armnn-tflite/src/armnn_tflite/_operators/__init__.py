"""What each TFLite operator means in core operators. Importing a module registers its own."""

from armnn_tflite._operators import (  # noqa: F401
    convolution,
    detection,
    elementwise,
    indexing,
    layout,
    linear,
    lstm,
    pooling,
    recurrent,
    reduction,
    shapes,
)
from armnn_tflite._operators.lowering import LOWERINGS, Function, TfliteOperator

__all__ = ["LOWERINGS", "Function", "TfliteOperator"]
