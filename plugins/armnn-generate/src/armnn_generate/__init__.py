"""Text generation with language models."""

from armnn_generate._generator import Generator, Report

__all__ = ["Generator", "Report"]
