"""armnn compile"""

import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import armnn
from armnn.graph import refuse_if
from armnn_cli.files.destination import check_destinations
from armnn_cli.model import ModelOptions
from armnn_cli.shapes import parse_shapes
from armnn_cli.terminal import JsonFlag, format_bytes, show, show_json


def compile(
    source: Annotated[
        str,
        Argument(metavar="MODEL", help="A TFLite or ONNX file, or hf://OWNER/REPO[@REV]/PATH."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A shared .so, or a static .a.")
    ],
    target: Annotated[
        str | None,
        Option(metavar="NAME", help="A CPU such as pi5 or x86-64-v3. Default: this machine."),
    ] = None,
    name: Annotated[
        str, Option(metavar="PREFIX", help="Names the functions, and the header PREFIX.h.")
    ] = "model",
    shape: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]1,1..512", help="An input's sizes: N, LEAST..MOST or that :STEP."),
    ] = None,
    threads: Annotated[
        str | None,
        Option(metavar="A,B", help="Thread counts to plan for; 1,2,4,8 unless given."),
    ] = None,
    fp16: Annotated[bool, Option("--fp16", help="Allow half precision.")] = False,
    fast_math: Annotated[
        bool, Option("--fast-math", help="Trade exact rounding for speed.")
    ] = False,
    signature: Annotated[
        str | None, Option(metavar="NAME", help="The TFLite signature to compile.")
    ] = None,
    backend_option: Annotated[
        list[str] | None, Option(metavar="CpuAcc.KEY=VALUE", help="Set the backend's own option.")
    ] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=N", help="Raise tensor_bytes, nodes or nesting.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a model into a library for C and C++, which needs only libc.

    \b
    armnn compile mobilenet.tflite --output libmodel.so
    armnn compile encoder.onnx --output libencoder.a --name encoder --target pi5 --shape 1,1..512
    """
    model = ModelOptions(source, signature=signature, backend_option=backend_option, limit=limit)
    output = output.expanduser()
    check_destinations([output], model.files)
    options: dict[str, Any] = {} if threads is None else {"threads": _counts(threads)}
    with _cleaning_up_when_terminated():
        header = armnn.compile_model(
            model.network,
            output,
            target=target,
            name=name,
            shapes=parse_shapes(shape or (), model.network, takes_ranges=True),
            fp16=fp16,
            fast_math=fast_math,
            backend_options=model.backend_options(),
            **options,
        )
    header, size = output.with_name(header.name), output.stat().st_size
    if as_json:
        show_json({"library": str(output), "bytes": size, "header": str(header)})
    else:
        show(f"wrote {output} ({format_bytes(size)}) and {header}")


@contextmanager
def _cleaning_up_when_terminated() -> Iterator[None]:
    """By default these signals end Python at once, which would leave the build folder behind."""
    with ExitStack() as restore:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is signal.SIG_DFL:  # One that nohup ignores stays ignored.
                signal.signal(number, lambda caught, _: sys.exit(128 + caught))
                restore.callback(signal.signal, number, signal.SIG_DFL)
        yield


def _counts(text: str) -> list[int]:
    words = text.replace(",", " ").split()
    is_valid = words and all(word.isdecimal() and len(word) < 10 for word in words)
    refuse_if(not is_valid, f"--threads takes counts such as 4 or 1,2,4; got {text!r}")
    return list(map(int, words))
