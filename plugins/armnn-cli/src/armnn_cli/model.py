"""The options that say which model to load, and how."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from typer import Argument, Option

import armnn
from armnn.graph import Shape, refuse_if
from armnn_cli.files import hub
from armnn_cli.shapes import parse_shapes

_HALVES = "fp16_arithmetic"


@dataclass(frozen=True)
class ModelOptions:
    source: Annotated[
        str,
        Argument(metavar="MODEL", help="A TFLite or ONNX file, or hf://OWNER/REPO[@REV]/PATH."),
    ]
    backends: Annotated[
        str | None,
        Option(metavar="A,B", help="Backends in order of preference. Default: the fastest first."),
    ] = None
    threads: Annotated[
        int | None, Option(metavar="N", help="CPU threads. Default: one for each CPU.")
    ] = None
    fp16: Annotated[bool, Option("--fp16", help="Let backends keep tensors in half precision.")] = (
        False
    )
    fast_math: Annotated[
        bool, Option("--fast-math", help="Let backends trade exact rounding for speed.")
    ] = False
    shape: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]1,3,224,224",
            help="Fix an input's shape. Without a name: every input that it can complete.",
        ),
    ] = None
    signature: Annotated[
        str | None, Option(metavar="NAME", help="The TFLite signature to run.")
    ] = None
    backend_option: Annotated[
        list[str] | None, Option(metavar="BACKEND.KEY=VALUE", help="Set a backend's own option.")
    ] = None
    limit: Annotated[
        list[str] | None,
        Option(metavar="NAME=N", help="Raise tensor_bytes, nodes, nesting or loop_trips."),
    ] = None

    @cached_property
    def path(self) -> Path:
        """The file on this machine."""
        if self.source.startswith(hub.SCHEME):
            return hub.download(self.source)
        refuse_if(
            "://" in self.source,
            f"{self.source} is an address; download the file, "
            "or for one on Hugging Face write hf://OWNER/REPO/PATH",
        )
        return Path(self.source)

    @cached_property
    def network(self) -> armnn.Network:
        limits = dict(_setting("--limit", text) for text in self.limit or ())
        return armnn.read_model(
            self.path, signature=self.signature, limits=limits, runtime=self._runtime
        )

    @property
    def weight_files(self) -> list[Path]:
        """The other files that the model keeps weights in."""
        return list(self.network.header.get("external_files", ()))

    @property
    def files(self) -> list[Path]:
        return [self.path, *self.weight_files]

    @property
    def fp16_arithmetic(self) -> bool:
        """Whether a backend is told to compute in half floats, which changes the results."""
        return any(each.get(_HALVES) for each in self.backend_options().values())

    def at_full_precision(self) -> Self:
        kept = [text for text in self.backend_option or () if f".{_HALVES}=" not in text]
        return replace(self, fp16=False, fast_math=False, backend_option=kept)

    @cached_property
    def _runtime(self) -> armnn.Runtime:
        return armnn.Runtime()

    def load(self) -> armnn.Session:
        return self._runtime.load_network(self.optimized)

    @cached_property
    def optimized(self) -> armnn.OptimizedNetwork:
        return armnn.optimize(
            self.network,
            None if self.backends is None else self.backends.split(","),
            self._runtime,
            threads=self.threads,
            fp16=self.fp16,
            fast_math=self.fast_math,
            input_shapes=self._input_shapes(),
            backend_options=self.backend_options(),
        )

    def _input_shapes(self) -> dict[str, Shape]:
        shapes = parse_shapes(self.shape or (), self.network, takes_ranges=False)
        return {name: tuple(sizes.start for sizes in shape) for name, shape in shapes.items()}

    def backend_options(self) -> dict[str, dict[str, Any]]:
        options: dict[str, dict[str, Any]] = {}
        for text in self.backend_option or ():
            name, value = _setting("--backend-option", text)
            backend, _, key = name.partition(".")
            refuse_if(not key, f"--backend-option takes BACKEND.KEY=VALUE, got {text!r}")
            options.setdefault(backend, {})[key] = value
        return options


def _setting(flag: str, text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    refuse_if(not equals, f"{flag} takes a name, then = and a value; got {text!r}")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value
