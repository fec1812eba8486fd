"""From a model to a library and its header."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

import attrs

from armnn._compile.coverage import cover, require_bounds, with_ties
from armnn._compile.domain import Domain, Shapes
from armnn._compile.plan_builder import BuiltPlan
from armnn._compile.whole import WholePlanner
from armnn._load.backends import start_backend
from armnn._load.options import LimitsLike, Options, Settings
from armnn._load.reading import Source
from armnn._plan.backends import Backends
from armnn._runtime import Runtime, read_model
from armnn.backend import ICompiler, Library, LibraryPort
from armnn.errors import BackendUnavailableError, InvalidArgumentError, UnsupportedError
from armnn.graph import Tensor, TensorInfo, refuse_if
from armnn.network import Network


def compile_model(
    model: Source | Network,
    output: str | os.PathLike[str],
    *,
    target: str | None = None,
    name: str = "model",
    shapes: Shapes | None = None,
    threads: int | Sequence[int] = (1, 2, 4, 8),
    signature: str | None = None,
    fp16: bool = False,
    fast_math: bool = False,
    backend_options: Mapping[str, Mapping[str, Any]] | None = None,
    limits: LimitsLike = None,
) -> Path:
    """Write a shared library, or a static one for `.a`, and beside it the header that is returned.

    `name` is the prefix of its functions. In `shapes`, a `range` leaves a size open. `threads`
    has the thread counts to make plans for: a session can have any count up to the largest.
    """
    binary, header = _destinations(output, name)
    counts = list(threads) if isinstance(threads, Sequence) else [threads]
    refuse_if(not counts, "threads is empty; give at least one count")
    options = Options(
        fp16=fp16, fast_math=fast_math, backend_options=backend_options, limits=limits
    )
    settings = [Settings.of(options | Options(threads=count)) for count in counts]
    runtime = Runtime()
    kind = runtime._registry.compiler
    if kind is None:
        skipped = runtime._registry.skipped
        raise BackendUnavailableError(f"no plugin can compile; install armnn-cpuacc{skipped}")
    with kind.targeting(target), ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(_folder_beside(binary)))
        if isinstance(model, Network):
            refuse_if(signature, "a Network has no signatures; choose one in read_model")
        else:
            model = read_model(model, signature=signature, limits=limits, runtime=runtime)
        refuse_if(not model.outputs, "the network has no outputs; mark one with Network.output")
        domain = Domain.of(model.inputs, shapes)
        limits, evaluator = settings[0].limits or model.limits, runtime._registry.evaluator
        started = _start(kind, settings)
        planners = {each.config.threads: WholePlanner(each, limits, evaluator) for each in started}
        library = _plan_library(name, model, domain, planners, cleanup)
        compiler = cast("ICompiler", started[0].ready[kind.name])
        compiler.write_library(library, folder / binary.name, folder / header.name)
        (folder / header.name).replace(header)
        (folder / binary.name).replace(binary)  # A program that runs the old one keeps its file.
    return header


def _destinations(output: str | os.PathLike[str], name: str) -> tuple[Path, Path]:
    refuse_if(not isinstance(output, str | os.PathLike), f"output must be a path, got {output!r}")
    refuse_if(
        not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name),
        "the name is a prefix in C: a letter, then up to 63 letters, digits or underscores; "
        f"got {name!r}",
    )
    try:
        binary = Path(output).expanduser().absolute()
        with suppress(FileNotFoundError):
            binary.stat()
    except (OSError, RuntimeError, ValueError) as error:  # Too long, an unknown ~user or a NUL.
        raise InvalidArgumentError(f"cannot write {output!r} ({error}); choose another") from error
    refuse_if(
        not re.search(r".\.(a|so(\.\d+)*)\Z", binary.name),
        f"the output must end in .so for a shared library, or .a for a static one; got {output}",
    )
    header = binary.with_name(f"{name}.h")
    for path in (binary, header):
        refuse_if(path.is_dir(), f"{path} is a folder; choose another output or name")
    refuse_if(
        header.exists() and b"armnn compile" not in header.read_bytes().partition(b"\n")[0],
        f"{header} is not a header that armnn wrote; move it, or choose another name",
    )
    return binary, header


def _folder_beside(binary: Path) -> tempfile.TemporaryDirectory[str]:
    """On the same file system, so that a finished file takes the old one's place in one step."""
    try:
        return tempfile.TemporaryDirectory(prefix=".armnn-", dir=binary.parent)
    except OSError as error:
        raise InvalidArgumentError(
            f"cannot write in {binary.parent} ({error.strerror}); choose another output"
        ) from error


def _start(kind: type[ICompiler], settings: Sequence[Settings]) -> list[Backends]:
    """A backend for each thread count. They share their packed weights."""
    started: list[Backends] = []
    for each in settings:
        others = each.backend_options.keys() - {kind.name}
        refuse_if(others, f"backend_options names {sorted(others)}, but only {kind.name} compiles")
        config = each.config
        backend = start_backend(kind, config, each.backend_options.get(kind.name), None)
        if isinstance(backend, str):
            raise BackendUnavailableError(f"{kind.name} cannot compile: {backend}")
        weights = started[0].weights if started else {kind.name: backend.create_weights_manager()}
        started.append(Backends(config, [kind.name], {kind.name: backend}, {}, {}, weights, {}))
    return started


def _plan_library(
    name: str,
    network: Network,
    domain: Domain,
    planners: Mapping[int, WholePlanner],
    cleanup: ExitStack,
) -> Library:
    """`planners` are by thread count."""
    fewest = min(planners)
    require_bounds(network, domain, planners[fewest])
    domain = with_ties(network, domain, planners[fewest])
    built = {count: cover(network, domain, planners[count], cleanup) for count in sorted(planners)}
    return Library(
        name,
        [_port(port, tensor, domain.ranges(port)) for port, tensor in network.inputs.items()],
        list(_outputs(network, built[fewest])),
        domain.ties,
        [variable.initial for variable in network.variables],
        {count: [each.plan for each in plans] for count, plans in built.items()},
    )


def _outputs(network: Network, built: Sequence[BuiltPlan]) -> Iterator[LibraryPort]:
    for index, (name, declared) in enumerate(network.outputs.items()):
        if len({each.plan.results[index].rank for each in built}) > 1:
            raise UnsupportedError(
                f"the rank of the output {name!r} depends on the inputs' sizes; narrow the ranges"
            )
        axes = zip(*(each.result_bounds[index] for each in built), strict=True)
        ranges = []
        for bounds in axes:
            lows, highs = zip(*bounds, strict=True)
            ranges.append(range(min(lows), max(highs) + 1))
        traced = built[0].plan.results[index]
        port = _port(name, traced, ranges)
        quantization = declared.quantization or traced.quantization
        yield port._replace(info=attrs.evolve(port.info, quantization=quantization))


def _port(name: str, tensor: Tensor, ranges: Sequence[range]) -> LibraryPort:
    refuse_if("\0" in name, f"the name {name!r} has a NUL, which C cannot hold; rename it")
    shape = tuple(None if len(sizes) > 1 else sizes.start for sizes in ranges)
    return LibraryPort(name, TensorInfo(shape, tensor.dtype, tensor.quantization), ranges)
