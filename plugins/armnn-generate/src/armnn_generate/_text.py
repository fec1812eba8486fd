"""Between text and tokens: the model's tokenizer and its chat template."""

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from armnn import InvalidArgumentError
from armnn.graph import refuse_if
from armnn_generate._folder import Folder

Messages: TypeAlias = Sequence[Mapping[str, Any]]

_TOKENIZER = "tokenizer.json"
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"
# This tag of `transformers` marks the text to train on, and changes nothing of it.
_GENERATION_TAG = re.compile(r"({%-?\s*)(end)?generation(\s*-?%})")
# The library makes a table up to the largest id, and aborts the process if that does not fit.
_HUGE_ID = re.compile(r'"(?<!"max_length")\s*:\s*(\d{8,})')


class Codec:
    def __init__(self, folder: Folder) -> None:
        if (description := folder.text(_TOKENIZER)) is None:
            raise folder.missing(_TOKENIZER, "copy it from the model's repository")
        try:
            self._tokenizer = _tokenizer(description)
        except Exception as error:  # It raises nothing narrower.
            raise folder.damaged(_TOKENIZER, error) from error
        settings = folder.settings("tokenizer_config.json")
        self._template = folder.text("chat_template.jinja") or _default_template(settings)
        self._special_tokens = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in settings.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }

    def encode(self, prompt: str | Messages, raw: bool) -> tuple[list[int], bool]:
        """The tokens, and whether they ask for a reply and not for more of the same text."""
        is_chat = not isinstance(prompt, str) or bool(self._template and not raw)
        if is_chat:
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
            prompt = self._render(messages)
        assert isinstance(prompt, str)
        try:
            prompt.encode()
        except UnicodeEncodeError as error:
            raise InvalidArgumentError(f"the prompt is not valid Unicode: {error}") from None
        return list(self._tokenizer.encode(prompt, add_special_tokens=not is_chat).ids), is_chat

    def decode(self, tokens: Iterable[int], before: Sequence[int]) -> Iterator[str]:
        """Whole characters, as they come. The tokens `before` decide whether a space leads."""
        given, held = list(before), []
        for token in tokens:
            held.append(token)
            if (text := self._added(given, held)) and not text.endswith(_UNFINISHED):
                yield text
                given, held = held, []
        # One token can hold both whole characters and the start of another.
        if text := self._added(given, held).rstrip(_UNFINISHED):
            yield text

    def _added(self, given: list[int], new: list[int]) -> str:
        known, text = self._text(given), self._text(given + new)
        return text[len(known) :] if text.startswith(known) else self._text(new)

    def _text(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _render(self, messages: Messages) -> str:
        usable = isinstance(messages, Sequence) and messages and all(map(_is_message, messages))
        refuse_if(not usable, "a prompt is a string, or a list of dicts with a role and a content")
        refuse_if(not self._template, "the model has no chat template; give it a plain prompt")
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.globals.update(raise_exception=_refuse, strftime_now=time.strftime)
        sandbox.filters["tojson"] = _to_json
        try:
            template = sandbox.from_string(_GENERATION_TAG.sub(_as_condition, self._template))
            return template.render(
                self._special_tokens, messages=messages, add_generation_prompt=True
            )
        except Exception as error:  # A template can raise whatever Python's operators do.
            raise InvalidArgumentError(f"the model's chat template failed: {error}") from error


def _tokenizer(description: str) -> Any:
    """One that neither cuts nor pads.

    Version 1 of `tokenizers` has a new interface, but an environment with `transformers` has the
    old one, so both are served.
    """
    if huge := _HUGE_ID.search(description):
        raise ValueError(f"a token has the id {huge[1][:20]}")
    tokenizer: Any = Tokenizer.from_str(description)
    if hasattr(tokenizer, "compile"):
        tokenizer.truncation = tokenizer.padding = None
        return tokenizer.compile()
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def _default_template(settings: Mapping[str, Any]) -> str:
    templates = settings.get("chat_template") or ""
    if isinstance(templates, list):
        named = (each for each in templates if isinstance(each, dict))
        defaults = (each.get("template") for each in named if each.get("name") == "default")
        templates = next(defaults, None) or ""
    return str(templates)


def _is_message(message: object) -> bool:
    return isinstance(message, Mapping) and {"role", "content"} <= set(message)


def _as_condition(tag: re.Match[str]) -> str:
    return f"{tag[1]}{'endif' if tag[2] else 'if true'}{tag[3]}"


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)
