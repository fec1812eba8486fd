"""TFLite model reader for armnn."""
