"""From a node to kernel calls. Each module registers the operators that it lowers."""

from armnn_cpuacc.lowering import (  # noqa: F401
    attention,
    cache,
    convolution,
    counting,
    detection,
    elementwise,
    indexing,
    layout,
    linear,
    recurrent,
    reduction,
    sampling,
    selection,
    strips,
    transposed,
    trees,
    volumes,
)
from armnn_cpuacc.lowering.layer import Layer
from armnn_cpuacc.lowering.registry import accepts_view, lowering_of, validate

__all__ = ["Layer", "accepts_view", "lowering_of", "validate"]
