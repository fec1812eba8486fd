"""Emulated Arm boards: Debian's arm64 Python with this checkout installed, under qemu-user.

    python benchmarks/board.py pi5 -c "import armnn; print(armnn.Runtime().describe_backends())"

It needs Debian 12 with qemu-user, and uv. The downloads are kept beside the cache of kernels.
"""

import argparse
import contextlib
import ctypes
import fcntl
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import attrs

from armnn.backend import cache_folder
from armnn_cpuacc.jit import cache
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import TARGETS, targeting

PROJECT = Path(__file__).parents[1]

_MEMBERS = ["core", *(f"plugins/armnn-{name}" for name in ("cpuref", "cpuacc", "tflite", "onnx"))]
_PYTHON_PACKAGES = [
    *("python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib", "libc6", "libgcc-s1"),
    *("libstdc++6", "libbz2-1.0", "libexpat1", "libffi8", "liblzma5", "libssl3", "zlib1g"),
]
_ARMV8 = "fp asimd crc32 cpuid"
_ARMV8_2 = f"{_ARMV8} atomics fphp asimdhp asimdrdm asimddp"
_ARMV8_6 = f"{_ARMV8_2} asimdfhm i8mm bf16"
_NEWEST = "max,sme=off,pauth-impdef=on"  # Emulating the real pointer authentication is slow.


@attrs.frozen
class Cpu:
    """How QEMU is asked for a CPU, and what /proc/cpuinfo says of the real one."""

    model: str
    part: int
    features: str


CPUS = {
    "pi4": Cpu("cortex-a72", 0xD08, _ARMV8),
    "pi5": Cpu("cortex-a76", 0xD0B, _ARMV8_2),
    "phone": Cpu(f"{_NEWEST},sve=off", 0xD48, _ARMV8_6),  # Cortex-X2, with SVE switched off.
    "graviton3": Cpu(f"{_NEWEST},sve256=on", 0xD40, f"{_ARMV8_6} sve svei8mm svebf16"),
}


def missing() -> str:
    """Return what this machine lacks to emulate a board, if anything."""
    if tools := [tool for tool in ("qemu-aarch64", "apt-get", "uv") if not shutil.which(tool)]:
        return f"an emulated board needs {' and '.join(tools)}"
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        return "an emulated board needs Debian 12"
    return ""


class Boards:
    """The four boards, with the checkout and any `packages` freshly installed in `folder`."""

    def __init__(self, folder: Path, packages: Sequence[str] = ()) -> None:
        self._folder, self._site = folder, folder / "site"
        system = debian()
        for name in CPUS:
            _lay_out_root(folder / name, system, name)
        # With one llvmlite on both sides, kernels compiled here are found in the cache there.
        wanted = [
            *(str(PROJECT / member) for member in _MEMBERS),
            f"llvmlite=={version('llvmlite')}",
        ]
        platform = ["--python-version=3.11", "--python-platform=aarch64-manylinux_2_35"]
        options = ["--quiet", "--no-sources", "--compile-bytecode", *platform]
        _call("uv", "pip", "install", *options, "--target", self._site, *wanted, *packages)

    def python(
        self, name: str, *arguments: str | Path, path: Iterable[Path] = (), counts: bool = False
    ) -> list[str]:
        """Return the command that runs Python on a board. `counts` loads board_cycles.c."""
        root, folders = self._folder / name, os.pathsep.join(map(str, [self._site, *path]))
        command: list[str | Path] = ["qemu-aarch64", "-cpu", CPUS[name].model, "-L", root]
        command += ["-E", f"PYTHONPATH={folders}", "-U", "OPENBLAS_CORETYPE"]
        if counts:
            source, plugin = Path(__file__).with_name("board_cycles.c"), self._folder / "cycles.so"
            _call("cc", "-O2", "-shared", "-fPIC", source, "-o", plugin)
            command += ["-plugin", plugin]
        return list(map(str, [*command, root / "usr/bin/python3.11", *arguments]))


@contextlib.contextmanager
def compiling_for(name: str) -> Iterator[None]:
    """Inside the block, CpuAcc puts a board's kernels in the cache, and runs none of them.

    The board could compile them itself, but Numba is some thirty times slower there.
    """
    nothing = ctypes.CFUNCTYPE(None)(lambda: None)

    def addresses(codes: Iterable[Code]) -> dict[Code, int | None]:
        compiled = cache.object_files(codes, TARGETS[name])
        return dict.fromkeys(compiled, ctypes.cast(nothing, ctypes.c_void_p).value)

    with targeting(TARGETS[name]), mock.patch.object(cache, "addresses", addresses):
        yield


def debian() -> Path:
    """Return the folder of Debian's arm64 files, which the first call downloads."""
    system = cache_folder() / "debian-arm64"
    system.parent.mkdir(parents=True, exist_ok=True)
    with system.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not system.exists():
            with tempfile.TemporaryDirectory(dir=system.parent) as folder:
                _download_debian(Path(folder)).rename(system)
    return system


def _download_debian(folder: Path) -> Path:
    """APT is given lists of its own, so this needs no root and leaves the system as it is."""
    (folder / "partial").mkdir()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "APT::Sandbox::User": "root",
        "Dir::State::Lists": folder,
        "Dir::State::status": os.devnull,
        "Dir::Cache": folder,
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    _call(*apt, "update")
    _call(*apt, "download", *_PYTHON_PACKAGES, cwd=folder)
    for package in folder.glob("*.deb"):
        _call("dpkg", "--extract", package, folder / "files")
    _call(sys.executable, "-m", "compileall", "-qq", folder / "files/usr/lib/python3.11")
    return folder / "files"


def _lay_out_root(root: Path, system: Path, name: str) -> None:
    """QEMU looks for a file under `root` before it looks on this machine."""
    cpu, numbers = CPUS[name], range(os.cpu_count() or 1)
    fields = {"Features": cpu.features, "CPU implementer": "0x41", "CPU architecture": 8}
    fields |= {"CPU variant": "0x0", "CPU part": hex(cpu.part), "CPU revision": 0}
    lines = "".join(f"{field}\t: {value}\n" for field, value in fields.items())
    files = {"proc/cpuinfo": "".join(f"processor\t: {number}\n{lines}\n" for number in numbers)}
    for number in numbers:
        level2 = f"sys/devices/system/cpu/cpu{number}/cache/index2"
        files[f"{level2}/size"] = f"{TARGETS[name].cache_bytes >> 10}K\n"
        files[f"{level2}/shared_cpu_map"] = f"{1 << number:x}\n"
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text, encoding="ascii")
    for folder in ("lib", "usr"):
        (root / folder).symlink_to(system / folder)


def _call(*command: str | Path, cwd: Path | None = None) -> None:
    subprocess.run(command, check=True, cwd=cwd)


def main() -> None:
    parser = argparse.ArgumentParser(description="Run Python on an emulated Arm board.")
    parser.add_argument("cpu", choices=CPUS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for Python")
    args = parser.parse_args()
    if problem := missing():
        sys.exit(problem)
    with tempfile.TemporaryDirectory() as folder:
        command = Boards(Path(folder)).python(args.cpu, *args.arguments)
        sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
