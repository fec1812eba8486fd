"""`python -m armnn_adapters program.py`: run a program with the adapters installed."""

import argparse
import importlib.util
import runpy
import sys
from pathlib import Path

from armnn_adapters import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m armnn_adapters",
        description="Run a program that was written for ONNX Runtime or LiteRT on armnn.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the program is a module")
    parser.add_argument("command", nargs=argparse.PARSER, metavar="PROGRAM [ARGUMENT ...]")
    arguments = parser.parse_args()
    sys.argv = arguments.command
    program = sys.argv[0]
    if arguments.is_module:
        install()
        if not _is_installed(program):
            parser.error(f"there is no module {program!r}; install it in this environment")
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program!r}; for a module, write -m before its name")
    if not sys.flags.safe_path:  # As `python program.py` has it, in place of the working folder.
        sys.path[0] = str(Path(program).resolve().parent)
    install()
    runpy.run_path(program, run_name="__main__")


def _is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):  # Its package lacks something else.
            raise
        return False


if __name__ == "__main__":
    main()
