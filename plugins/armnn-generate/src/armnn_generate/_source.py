"""What can be known of a model without its weights."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from armnn import InvalidArgumentError
from armnn.graph import refuse_if
from armnn_generate import _models
from armnn_generate._folder import Folder

if TYPE_CHECKING:
    from armnn_generate._text import Codec


class Source:
    def __init__(self, name: str | os.PathLike[str], bits: int | None) -> None:
        self._folder = Folder(name)
        self.config = _models.Config(self._folder)
        self.build = _models.builder(self._folder, self.config, bits)

    @cached_property
    def codec(self) -> Codec:
        from armnn_generate._text import Codec  # Tokens alone need none of its libraries.

        return Codec(self._folder)

    def checked(self, prompt: Iterable[int]) -> list[int]:
        """The prompt's tokens, if the model can take them."""
        tokens = token_ids("the prompt", prompt)
        context, vocabulary = self.config.context, self.config.vocabulary
        refuse_if(not tokens, "the prompt is empty; give it at least one token")
        refuse_if(
            len(tokens) > context,
            f"the prompt has {len(tokens):,} tokens, past the model's context of {context:,}; "
            "shorten it",
        )
        for token in (min(tokens), max(tokens)):
            outside = not 0 <= token < vocabulary
            refuse_if(outside, f"token {token} is outside the vocabulary of {vocabulary:,}")
        return tokens


def token_ids(role: str, values: Iterable[int]) -> list[int]:
    try:
        return list(map(operator.index, values))
    except TypeError:
        raise InvalidArgumentError(f"{role} must be a flat sequence of token ids") from None
