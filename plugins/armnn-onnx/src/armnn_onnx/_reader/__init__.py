"""From the bytes of an ONNX file to a `Network`."""
