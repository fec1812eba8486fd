"""The entry point: the commands, and how their failures reach the user."""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import entry_points
from typing import Annotated

import typer

import armnn
from armnn.graph import refuse_if
from armnn_cli import terminal
from armnn_cli.commands import backends, batch, bench, compare, compile, inspect, profile, run
from armnn_cli.parsing import Command, with_option_groups

_COMMANDS = (
    run.run,
    batch.batch,
    inspect.inspect,
    bench.bench,
    profile.profile,
    compare.compare,
    compile.compile,
    backends.backends,
)
_PLUGIN_COMMANDS = "armnn.commands"  # The group of entry points.
_MISTAKE = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit status."""
    arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: terminal.tell(f"warning: {message}")
        try:
            return _application(arguments[0])(arguments, "armnn", standalone_mode=False) or 0
        except (armnn.ArmnnError, typer.TyperException, OSError, MemoryError) as error:
            terminal.tell(f"error: {_explain(error)}")
            return _MISTAKE


def _application(wanted: str) -> typer.Typer:
    application = typer.Typer(
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    application.callback()(_armnn)
    for command in _COMMANDS:
        application.command(cls=Command)(with_option_groups(command))
    # Loading the plugins' commands takes time, so a built-in command goes without.
    if wanted not in (command.__name__ for command in _COMMANDS):
        for name, command in _plugin_commands():
            application.command(name, cls=Command)(command)
    return application


def _plugin_commands() -> Iterator[tuple[str, Callable[..., None]]]:
    """One that fails to load, or whose name is taken, is left out with a warning."""
    taken = {command.__name__ for command in _COMMANDS}
    for entry in sorted(entry_points(group=_PLUGIN_COMMANDS), key=lambda entry: entry.value):
        try:
            refuse_if(entry.name in taken, "another command has that name")
            command = entry.load()
        except Exception as error:
            terminal.tell(
                f"warning: the command {entry.name!r} of {entry.value} is skipped: {error}"
            )
        else:
            taken.add(entry.name)
            yield entry.name, command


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
