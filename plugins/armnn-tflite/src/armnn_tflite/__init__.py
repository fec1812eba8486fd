"""TFLite model reader for armnn."""

__all__ = ["supported_operators"]


def supported_operators() -> list[str]:
    """The names of the built-in and custom TFLite operators that the reader takes, sorted."""
    from armnn_tflite._subgraph import SUPPORTED

    return sorted(SUPPORTED)
