"""The ONNX reader for armnn. `armnn_onnx.backend` is its `onnx.backend` adapter."""

__all__ = ["supported_operators"]


def supported_operators() -> list[str]:
    """The names of the operators that can be read, as "domain::Op" outside the default domain."""
    from armnn_onnx._reader.graph import supported_names

    return supported_names()
