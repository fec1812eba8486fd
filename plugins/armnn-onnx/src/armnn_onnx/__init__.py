"""ONNX model reader for armnn."""
