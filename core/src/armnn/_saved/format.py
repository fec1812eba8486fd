"""Saved networks as a model format. The decoder is imported only for a file that is one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from armnn._saved.container import SIGNATURE
from armnn.reader import IModelReader, ModelFile, ReadOptions

if TYPE_CHECKING:
    from armnn.network import Network


class SavedNetworkReader(IModelReader):
    format_name = "armnn"
    is_repeatable = True

    def recognizes(self, file: ModelFile) -> bool:
        return bytes(file.data[: len(SIGNATURE)]) == SIGNATURE

    def read(self, file: ModelFile, options: ReadOptions) -> Network:
        from armnn._saved.reader import read_network

        return read_network(file, options)
