"""LiteRT's (TensorFlow Lite's) `Interpreter`."""

from armnn_adapters.litert._interpreter import (
    Interpreter,
    OpResolverType,
    SignatureRunner,
    load_delegate,
)

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]
