"""`armnn generate`."""

import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated

from typer import Argument, Option

from armnn import InvalidArgumentError
from armnn_generate._generator import MAX_TOKENS, Generator, Report
from armnn_generate._sampling import Sampler, require_count
from armnn_generate._source import Source

# What a terminal would obey: control characters but tab and newline, and changes of direction.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ENDINGS = {"max_tokens": "; cut at --max-tokens", "context": "; cut, as the context is full"}


def generate(
    source: Annotated[
        str,
        Argument(metavar="SOURCE", help="A model's folder, its ONNX file, or hf://OWNER/REPO."),
    ],
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="What to answer. Without it, a chat.")
    ] = None,
    system: Annotated[str | None, Option(metavar="TEXT", help="The system message.")] = None,
    raw: Annotated[
        bool, Option("--raw", help="Continue the prompt, without the chat template.")
    ] = False,
    max_tokens: Annotated[int, Option(metavar="N", help="The longest reply.")] = MAX_TOKENS,
    bits: Annotated[int | None, Option(metavar="4|8", help="Round safetensors' weights.")] = None,
    temperature: Annotated[float, Option(metavar="T", help="0 takes the likeliest token.")] = 0,
    top_k: Annotated[int | None, Option(metavar="K", help="Sample from the K likeliest.")] = None,
    top_p: Annotated[float, Option(metavar="P", help="Sample from the likeliest share P.")] = 1,
    seed: Annotated[int | None, Option(metavar="N", help="Make sampling repeatable.")] = None,
    backends: Annotated[
        str | None, Option(metavar="A,B", help="Backends in order of preference.")
    ] = None,
    threads: Annotated[int | None, Option(metavar="N", help="CPU threads.")] = None,
    fp16: Annotated[bool, Option("--fp16", help="Let backends use half precision.")] = False,
    fast_math: Annotated[
        bool, Option("--fast-math", help="Let backends trade exact rounding for speed.")
    ] = False,
) -> None:
    """Answer a prompt with a language model, or chat with it."""
    if raw and (prompt is None or system is not None):
        raise InvalidArgumentError("--raw needs --prompt, and cannot take --system")
    order = None if backends is None else backends.split(",")
    opening = [] if system is None else [{"role": "system", "content": system}]
    # With a chat, an empty message stands for the first.
    request = prompt if prompt is not None and not opening else [*opening, _user(prompt or "")]

    # Mistakes are told before any weight is downloaded or read.
    Sampler(temperature, top_k, top_p, seed)
    require_count("max_tokens", max_tokens)
    model = Source(source, bits)
    model.checked(model.codec.encode(request, raw)[0])

    with Generator(model, order, threads, fp16=fp16, fast_math=fast_math) as generator:
        answer = partial(
            generator.text,
            max_tokens=max_tokens,
            temperature=temperature,
            raw=raw,
            top_k=top_k,
            top_p=top_p,
            seed=seed,
        )
        if prompt is None:
            _chat(generator, answer, opening)
        else:
            _show(generator, answer(request), [])


def _chat(
    generator: Generator, answer: Callable[..., Iterator[str]], history: list[dict[str, str]]
) -> None:
    """Ctrl-C ends a reply, and the end of the input ends the chat."""
    generator.logits([0])  # The model loads before the user has typed.
    for line in _lines():
        pieces: list[str] = []
        try:
            _show(generator, answer([*history, _user(line)]), pieces)
        except KeyboardInterrupt:
            pass
        except InvalidArgumentError as error:
            if not sys.stdin.isatty():
                raise
            print(f"armnn: error: {_plain(str(error))}", file=sys.stderr)
            continue
        history += [_user(line), {"role": "assistant", "content": "".join(pieces)}]


def _lines() -> Iterator[str]:
    while True:
        if sys.stdin.isatty():
            print("> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        if line := line.removeprefix("\ufeff").strip():
            yield line


def _user(content: str) -> dict[str, str]:
    return {"role": "user", "content": content}


def _show(generator: Generator, reply: Iterator[str], pieces: list[str]) -> None:
    """Print the reply as it comes, and keep it in `pieces`."""
    try:
        for piece in reply:
            pieces.append(piece)
            print(_plain(piece), end="", flush=True)
    finally:
        print(flush=True)
    print(f"armnn: {_summary(generator.report)}", file=sys.stderr)


def _plain(text: str) -> str:
    encoding = sys.stdout.encoding
    spelt = _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text.replace("\r", ""))
    return spelt.encode(encoding, "backslashreplace").decode(encoding)


def _summary(report: Report) -> str:
    def rate(tokens: int, seconds: float) -> str:
        return f" at {tokens / seconds:.1f} tokens/s" if seconds else ""

    read = report.prompt_tokens - report.reused_tokens
    cached = f" ({report.reused_tokens} more were cached)" if report.reused_tokens else ""
    return (
        f"read {read} tokens{rate(read, report.prompt_seconds)}{cached}, "
        f"wrote {report.new_tokens}{rate(report.new_tokens - 1, report.later_seconds)}"
        f"{_ENDINGS.get(report.ending or '', '')}"
    )
