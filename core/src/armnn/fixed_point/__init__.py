"""The integer arithmetic of quantised operators, from which every backend gets the same bits.

Each function takes a node and works out its constants; a kernel only has to apply them.
"""

from armnn.fixed_point._fractions import Fractions, bit_length
from armnn.fixed_point._layers import (
    Addition,
    Requantization,
    addition,
    bilinear_taps,
    is_integer_requantization,
    requantization,
)
from armnn.fixed_point._lstm import GATE_BITS, LstmConstants, lstm_constants
from armnn.fixed_point._rescale import (
    Rescale,
    bounds,
    dequantize,
    quantization_of,
    quantize,
    round_away,
    saturate,
    scale_of,
    split,
    zero_point_of,
)
from armnn.fixed_point._softmax import has_integer_softmax, softmax, softmax_exponentials
from armnn.fixed_point._tables import table

__all__ = [
    "GATE_BITS",
    "Addition",
    "Fractions",
    "LstmConstants",
    "Requantization",
    "Rescale",
    "addition",
    "bilinear_taps",
    "bit_length",
    "bounds",
    "dequantize",
    "has_integer_softmax",
    "is_integer_requantization",
    "lstm_constants",
    "quantization_of",
    "quantize",
    "requantization",
    "round_away",
    "saturate",
    "scale_of",
    "softmax",
    "softmax_exponentials",
    "split",
    "table",
    "zero_point_of",
]
