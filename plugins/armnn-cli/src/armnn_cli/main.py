"""The entry point: the commands, and how their failures reach the user."""

import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import armnn
from armnn_cli import terminal
from armnn_cli.commands import backends, batch, bench, compare, inspect, profile, run
from armnn_cli.parsing import Command, with_option_groups

_COMMANDS = (
    run.run,
    batch.batch,
    inspect.inspect,
    bench.bench,
    profile.profile,
    compare.compare,
    backends.backends,
)
_MISTAKE = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: terminal.tell(f"warning: {message}")
        try:
            return _application()(arguments or ["--help"], "armnn", standalone_mode=False) or 0
        except (armnn.ArmnnError, typer.TyperException, OSError, MemoryError) as error:
            terminal.tell(f"error: {_explain(error)}")
            return _MISTAKE


def _application() -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_armnn)
    for command in _COMMANDS:
        application.command(cls=Command)(with_option_groups(command))
    return application


def _show_version(asked: bool) -> None:
    if asked:
        print(f"armnn {armnn.__version__}")
        raise typer.Exit


def _armnn(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Run, measure and look inside TFLite and ONNX models."""


def _explain(error: Exception) -> str:
    match error:
        case typer.TyperException():
            return f"{error.format_message()} (see --help)"
        case armnn.LimitError():
            return f"{error} (here: --limit NAME=NUMBER)"
        case OSError(filename=str(name), strerror=str(cause)):
            return f"{name}: {cause}"
        case MemoryError():
            return "out of memory; try a smaller --shape or batch"
    return str(error)
