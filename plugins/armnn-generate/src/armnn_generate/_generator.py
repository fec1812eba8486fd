"""The public class."""

from __future__ import annotations

import operator
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import attrs

import armnn
from armnn import InvalidArgumentError
from armnn.graph import Array, refuse_if
from armnn_generate import _models
from armnn_generate._decoder import Decoder
from armnn_generate._folder import Folder
from armnn_generate._sampling import Sampler, require_count

if TYPE_CHECKING:
    from armnn_generate._text import Codec, Messages

MAX_TOKENS = 256


@attrs.define
class Report:
    """What a call has done so far. Times leave out the caller's own, and preparing the model."""

    prompt_tokens: int = 0
    reused_tokens: int = 0  # Of the prompt. They were in the cache.
    prompt_seconds: float = 0.0  # Until the first new token.
    new_tokens: int = 0  # With any that stopped it.
    later_seconds: float = 0.0  # For the new tokens after the first.
    ending: Literal["stop", "max_tokens", "context"] | None = None


class Generator:
    """A language model: a folder, an ONNX file in one, or `hf://OWNER/REPO`.

    `bits`, 4 or 8, rounds the weights of safetensors. Other keywords go to `armnn.load`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        backends: Sequence[str] | None = None,
        threads: int | None = None,
        bits: int | None = None,
        **options: Any,
    ) -> None:
        self._folder = Folder(source)
        self._config = _models.Config(self._folder)
        limits = options.get("limits")
        limits = armnn.Limits(**limits) if isinstance(limits, Mapping) else limits
        model = _models.read(self._folder, self._config, bits, limits)
        self.context = self._config.context
        self.report = Report()
        self.session = armnn.load(model.network, backends, threads=threads, **options)
        self._decoder = Decoder(model, self.session, self.context)

    def tokens(
        self,
        prompt: Iterable[int],
        max_tokens: int = MAX_TOKENS,
        temperature: float = 0,
        stop: Iterable[int] | None = None,
        *,
        top_k: int | None = None,
        top_p: float = 1,
        seed: int | None = None,
    ) -> Iterator[int]:
        """Yield the tokens that follow, up to one in `stop`: by default, the model's end tokens."""
        tokens, sampler = self._checked(prompt), Sampler(temperature, top_k, top_p, seed)
        require_count("max_tokens", max_tokens)
        ends = self._config.end_tokens if stop is None else _integers("stop", stop)
        return self._continue(tokens, max_tokens, sampler, set(ends))

    def text(
        self,
        prompt: str | Messages,
        max_tokens: int = MAX_TOKENS,
        temperature: float = 0,
        stop: Iterable[int] | None = None,
        *,
        raw: bool = False,
        **sampling: Any,
    ) -> Iterator[str]:
        """Yield the reply in pieces. Other keywords are those of `tokens`.

        A string is a user's message. If `raw`, or without a chat template, it is continued instead.
        """
        tokens, is_chat = self._codec.encode(prompt, raw)
        new = self.tokens(tokens, max_tokens, temperature, stop, **sampling)
        return self._codec.decode(new, () if is_chat else tokens)

    def logits(self, prompt: Iterable[int]) -> Array:
        """The score of each token that could follow the prompt."""
        return self._decoder.logits(self._checked(prompt))

    def close(self) -> None:
        self.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _codec(self) -> Codec:
        from armnn_generate._text import Codec  # Tokens alone need none of its libraries.

        return Codec(self._folder)

    def _checked(self, prompt: Iterable[int]) -> list[int]:
        tokens, vocabulary = _integers("the prompt", prompt), self._config.vocabulary
        refuse_if(not tokens, "the prompt is empty; give it at least one token")
        refuse_if(
            len(tokens) > self.context,
            f"the prompt has {len(tokens):,} tokens, past the model's context of "
            f"{self.context:,}; shorten it",
        )
        for token in (min(tokens), max(tokens)):
            outside = not 0 <= token < vocabulary
            refuse_if(outside, f"token {token} is outside the vocabulary of {vocabulary:,}")
        return tokens

    def _continue(
        self, tokens: list[int], count: int, sample: Sampler, ends: set[int]
    ) -> Iterator[int]:
        self._decoder.prepare(len(tokens) + min(count, MAX_TOKENS))
        self.report = report = Report(len(tokens), self._decoder.reusable(tokens))
        while report.new_tokens < count and len(tokens) <= self.context:
            started = time.perf_counter()
            tokens.append(sample(self._decoder.logits(tokens)))
            if report.new_tokens:
                report.later_seconds += time.perf_counter() - started
            else:
                report.prompt_seconds = time.perf_counter() - started
            report.new_tokens += 1
            if tokens[-1] in ends:
                report.ending = "stop"
                return
            yield tokens[-1]
        report.ending = "max_tokens" if report.new_tokens == count else "context"


def _integers(role: str, values: Iterable[int]) -> list[int]:
    try:
        return list(map(operator.index, values))
    except TypeError:
        raise InvalidArgumentError(f"{role} must be a flat sequence of token ids") from None
