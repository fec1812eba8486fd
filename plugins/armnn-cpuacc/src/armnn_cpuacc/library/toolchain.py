"""The C compiler and linker for a target: the system's own, or Zig's, which serves them all."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path

import attrs

from armnn.backend import cache_folder
from armnn.errors import BackendError, BackendUnavailableError, InvalidArgumentError
from armnn_cpuacc.jit.target import TARGETS, Target, UnsupportedCpuError, target

_OLDEST_GLIBC = "2.17"
_C_FLAGS = ("-std=gnu11", "-O2", "-g0", "-fPIC", "-pthread", "-fvisibility=hidden")
_EXPORTS = "exports.map"


@attrs.frozen
class Toolchain:
    target_name: str
    cc: Sequence[str]
    ar: Sequence[str]

    def build(self, source: str, objects: Sequence[str], exports: Sequence[str], out: Path) -> None:
        """Compile `source` and link it with `objects`. All lie in the folder of `out`."""
        folder = out.parent
        _call([*self.cc, *_C_FLAGS, "-c", source, "-o", "runtime.o"], folder)
        if out.suffix == ".a":
            _call([*self.ar, "rcsD", "built", "runtime.o", *objects], folder)
        else:
            (folder / _EXPORTS).write_text(f"{{ global: {'; '.join(exports)}; local: *; }};\n")
            options = ["-shared", "-pthread", "-s", "-Wl,-z,defs", "-Wl,-z,noexecstack"]
            options += [f"-Wl,--version-script={_EXPORTS}", "-Wl,-Bsymbolic"]
            _call([*self.cc, *options, "-o", "built", "runtime.o", *objects], folder)
        (folder / "built").replace(out)


in_use: ContextVar[Toolchain] = ContextVar("toolchain")


@contextlib.contextmanager
def building_for(name: str | None) -> Iterator[Target]:
    """Find a target and its toolchain, so that a lack of either is told before any work."""
    cpu = _this_machine() if name is None else _named(name)
    token = in_use.set(_toolchain(cpu, name))
    try:
        yield cpu
    finally:
        in_use.reset(token)


def _this_machine() -> Target:
    choose = f"choose a target: {', '.join(TARGETS)}"
    if sys.platform != "linux":
        raise InvalidArgumentError(f"libraries are made for Linux alone; {choose}")
    try:
        return target()
    except UnsupportedCpuError as error:
        raise BackendUnavailableError(f"CpuAcc cannot run here ({error}); {choose}") from error


def _named(name: str) -> Target:
    if not isinstance(name, str) or name not in TARGETS:
        raise InvalidArgumentError(
            f"there is no target {name!r}; the targets are {', '.join(TARGETS)}"
        )
    return TARGETS[name]


def _toolchain(cpu: Target, name: str | None) -> Toolchain:
    """For a named target Zig comes first, since its libraries also load on older systems."""
    machine, label = cpu.triple.partition("-")[0], name or "native"
    is_native = sys.platform == "linux" and platform.machine() == machine
    has_own = is_native and shutil.which("cc") and shutil.which("ar")
    if importlib.util.find_spec("ziglang") and (name or not has_own):
        zig = [sys.executable, "-P", "-m", "ziglang"]
        triple = f"{machine}-linux-gnu.{_OLDEST_GLIBC}"
        return Toolchain(label, [*zig, "cc", "-target", triple], [*zig, "ar"])
    if has_own:
        return Toolchain(label, ["cc"], ["ar"])
    raise BackendUnavailableError(
        f"there is no linker here for {name or 'this machine'}; "
        "add one with `pip install ziglang`, which is the extra named cross"
    )


def _call(command: Sequence[str], folder: Path) -> None:
    # Zig keeps its stubs of libc for next time. What it makes of the model goes with the folder.
    caches = {"ZIG_GLOBAL_CACHE_DIR": _zig_cache(folder), "ZIG_LOCAL_CACHE_DIR": folder / "zig"}
    environment = os.environ | {name: str(path) for name, path in caches.items()}
    ended = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
    )
    if ended.returncode:
        raise BackendError(
            f"the C toolchain failed with status {ended.returncode}; check that the disk has room "
            f"and that no C function has this --name as its prefix\n{ended.stderr[-2000:]}"
        )


def _zig_cache(fallback: Path) -> Path:
    """Zig links what it finds there, so no other user may be able to write to it."""
    folder = cache_folder().absolute() / "zig"
    with contextlib.suppress(OSError):
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.geteuid() and os.access(folder, os.W_OK):
            return folder
    return fallback / "zig"
