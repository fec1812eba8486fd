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
    random,
    recurrent,
    reduction,
    resize,
    shapes,
)
from armnn_tflite._operators.lowering import LOWERINGS, Function, Lowering, TfliteOperator
from armnn_tflite._operators.spectra import complex_lowering

__all__ = ["LOWERINGS", "Function", "Lowering", "TfliteOperator", "complex_lowering"]
