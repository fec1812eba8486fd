"""The contract for model readers."""

from armnn.reader.interface import IModelReader, ReadOptions
from armnn.reader.model_file import ModelFile

__all__ = ["IModelReader", "ModelFile", "ReadOptions"]
