"""The public class."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

import attrs

import armnn
from armnn.graph import Array
from armnn_generate._decoder import Decoder
from armnn_generate._sampling import Sampler, require_count
from armnn_generate._source import Source, token_ids

if TYPE_CHECKING:
    from armnn_generate._text import Messages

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
        source: str | os.PathLike[str] | Source,
        backends: Sequence[str] | None = None,
        threads: int | None = None,
        bits: int | None = None,
        **options: Any,
    ) -> None:
        self._source = source if isinstance(source, Source) else Source(source, bits)
        limits = options.get("limits")
        limits = armnn.Limits(**limits) if isinstance(limits, Mapping) else limits
        model = self._source.build(limits)
        self.context = self._source.config.context
        self.report = Report()

        def load(network: armnn.Network) -> armnn.Session:
            return armnn.load(network, backends, threads=threads, **options)

        load(_empty_network()).close()  # A wrong option is told now, though the model loads later.
        self._decoder = Decoder(model, partial(load, model.network), self.context)

    @property
    def session(self) -> armnn.Session:
        return self._decoder.session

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
        tokens, sampler = self._source.checked(prompt), Sampler(temperature, top_k, top_p, seed)
        require_count("max_tokens", max_tokens)
        ends = self._source.config.end_tokens if stop is None else token_ids("stop", stop)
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
        tokens, is_chat = self._source.codec.encode(prompt, raw)
        new = self.tokens(tokens, max_tokens, temperature, stop, **sampling)
        return self._source.codec.decode(new, () if is_chat else tokens)

    def logits(self, prompt: Iterable[int]) -> Array:
        """The score of each token that could follow the prompt."""
        return self._decoder.logits(self._source.checked(prompt))

    def close(self) -> None:
        self._decoder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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


def _empty_network() -> armnn.Network:
    network = armnn.Network()
    network.output("y", network.input("x", (1, "size")))
    return network
