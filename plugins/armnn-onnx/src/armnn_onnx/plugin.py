"""The entry point. It imports onnx only when there is a model to read."""

from __future__ import annotations

from typing import TYPE_CHECKING

import armnn
from armnn.reader import IModelReader, ModelFile, ReadOptions

if TYPE_CHECKING:
    from armnn.network import Network

ARMNN_CONTRACT = 1

_IR_VERSION_TAG = 0x08
# The tags of ModelProto's other fields, which follow the version.
_FIELD_TAGS = frozenset({0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42, 0x72})


class OnnxReader(IModelReader):
    format_name = "ONNX"
    is_repeatable = True

    def recognizes(self, file: ModelFile) -> bool:
        """ONNX has no magic number, but protobuf writes its small version field first."""
        if file.size < 3:
            return False
        tag, version, following = file.data[:3]
        return tag == _IR_VERSION_TAG and 0 < version < 0x80 and following in _FIELD_TAGS

    def read(self, file: ModelFile, options: ReadOptions) -> Network:
        from armnn_onnx._reader.model import read_model

        return read_model(file, options)


@armnn.hookimpl
def armnn_readers() -> list[IModelReader]:
    return [OnnxReader()]
