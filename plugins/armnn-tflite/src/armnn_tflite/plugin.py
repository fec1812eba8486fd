"""The entry point. The parser is imported only once a file turns out to be TFLite."""

import armnn
from armnn.network import Network
from armnn.reader import IModelReader, ModelFile, ReadOptions

ARMNN_CONTRACT = 1


class TfliteReader(IModelReader):
    format_name = "TFLite"

    def recognizes(self, file: ModelFile) -> bool:
        return bytes(file.data[4:8]) == b"TFL3"

    def read(self, file: ModelFile, options: ReadOptions) -> Network:
        from armnn_tflite._model import Model

        return Model(file, options).network()


@armnn.hookimpl
def armnn_readers() -> list[IModelReader]:
    return [TfliteReader()]
