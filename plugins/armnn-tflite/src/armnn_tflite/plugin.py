"""The entry point. The parser is imported only once a file turns out to be TFLite."""

from __future__ import annotations

from typing import TYPE_CHECKING

import armnn
from armnn.reader import IModelReader, ModelFile, ReadOptions

if TYPE_CHECKING:
    from armnn.network import Network

ARMNN_CONTRACT = 1


class TfliteReader(IModelReader):
    format_name = "TFLite"
    is_repeatable = True

    def recognizes(self, file: ModelFile) -> bool:
        return bytes(file.data[4:8]) == b"TFL3"

    def read(self, file: ModelFile, options: ReadOptions) -> Network:
        from armnn_tflite._model import ModelReader

        return ModelReader(file, options).network()


@armnn.hookimpl
def armnn_readers() -> list[IModelReader]:
    return [TfliteReader()]
