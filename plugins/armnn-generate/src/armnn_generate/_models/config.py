"""A model's settings, as `transformers` or ONNX Runtime GenAI's builder wrote them."""

import math
from collections.abc import Mapping
from typing import Any

from armnn import ModelFormatError
from armnn_generate._folder import Folder

_USUAL_CONTEXT = 2048  # What `transformers` assumes of a Llama.


class Config:
    """The files' sections are merged, since no two give one name different meanings."""

    def __init__(self, folder: Folder) -> None:
        self.source = folder.name
        self._values = folder.settings("config.json")
        self._include(folder.settings("genai_config.json").get("model"))
        self._include(self.get("decoder"))
        if not self._values:
            raise folder.missing("config.json", "give the folder of a language model")
        if self.get("vocab_size") is None:
            raise folder.missing("vocab_size in its configuration", "give a language model of text")
        self._include(
            {"eos_token_id": folder.settings("generation_config.json").get("eos_token_id")}
        )
        lengths = ("context_length", "max_position_embeddings", "n_positions")
        self.context = self.size(next(filter(self.get, lengths), lengths[0]), _USUAL_CONTEXT)
        self.vocabulary = self.size("vocab_size")

    @property
    def end_tokens(self) -> list[int]:
        ends = self.get("eos_token_id", [])
        return [end for end in (ends if isinstance(ends, list) else [ends]) if isinstance(end, int)]

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str, default: Any = None) -> Any:
        return default if self._values.get(name) is None else self._values[name]

    def size(self, name: str, default: int | None = None) -> int:
        value = self.get(name, default)
        if not isinstance(value, int) or value < 1:
            raise self.wrong(name, value, "a positive integer")
        return value

    def number(self, name: str, value: object) -> float:
        if not isinstance(value, int | float) or not 0 < value < math.inf:
            raise self.wrong(name, value, "a positive number")
        return value

    def wrong(self, name: str, value: object, expected: str) -> ModelFormatError:
        return ModelFormatError(
            f"{name} is {value!r} in the configuration of {self.source}; it must be {expected}"
        )

    def _include(self, section: object) -> None:
        if isinstance(section, Mapping):
            self._values |= {name: value for name, value in section.items() if value is not None}
