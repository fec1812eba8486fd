"""Mapping a library into the process, or saying why it cannot be."""

import _ctypes
import ctypes
import os
import stat
import struct
import sys
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from armnn._compiled.interface import VERSION, Interface
from armnn.errors import ArmnnError, InvalidArgumentError, ModelFormatError, UnsupportedError

_NAME_SYMBOL = "armnn_library_name"
# Of an ELF header: its magic, machine, and the offset, size and count of its section headers.
_ELF_HEADER = struct.Struct("<4s14xH20xQ10xHH2x")
_MACHINES = {62: "x86_64", 183: "aarch64"}
_COMPILE = "make one with `armnn compile MODEL --output libmodel.so`"
_CLOSE_ON_EXEC = 1

_by_version: weakref.WeakValueDictionary[tuple[int, ...], Interface] = weakref.WeakValueDictionary()


def open_library(path: Path) -> Interface:
    """Callers share it while the file stays the same. It is unloaded when nothing holds it."""
    try:
        path = path.expanduser()
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError("it is a folder or a device, not a file")
        with path.open("rb") as file:
            version = _version(file)
            _require_loadable(path, file, version[0])
            if (library := _by_version.get(version)) is None:
                with _file_in_memory() as copy:
                    _copy(file, copy, version)
                    library = _by_version[version] = _load(path, copy)
    except ArmnnError:
        raise
    except (OSError, RuntimeError, ValueError) as error:  # The others: an unknown ~user, or a NUL.
        cause = getattr(error, "strerror", None) or error
        raise InvalidArgumentError(f"cannot load {path}: {cause}") from error
    return library


def _version(file: BinaryIO) -> tuple[int, ...]:
    status = os.fstat(file.fileno())
    return status.st_size, status.st_ctime_ns, status.st_dev, status.st_ino


def _file_in_memory() -> BinaryIO:
    """A copy is loaded, since `cp` or `scp` over a mapped library would crash the process."""
    libc = ctypes.CDLL(None, use_errno=True)  # Some builds of Python lack os.memfd_create.
    if (descriptor := libc.memfd_create(b"armnn-library", _CLOSE_ON_EXEC)) < 0:
        raise OSError(os.strerror(ctypes.get_errno()))
    return os.fdopen(descriptor, "wb", buffering=0)


def _copy(file: BinaryIO, copy: BinaryIO, version: tuple[int, ...]) -> None:
    while os.sendfile(copy.fileno(), file.fileno(), copy.tell(), 2**30):
        pass
    if _version(file) != version:
        raise OSError("it is still being written; try again")


def _require_loadable(path: Path, file: BinaryIO, size: int) -> None:
    """The system's loader would crash on a file that is cut short."""
    head = file.read(_ELF_HEADER.size)
    if head.startswith(b"!<arch>"):
        raise ModelFormatError(
            f"{path} is a static library, and a shared one is needed; {_COMPILE}"
        )
    magic, machine, start, each, count = _ELF_HEADER.unpack(head.ljust(_ELF_HEADER.size, b"\xff"))
    if magic != b"\x7fELF":
        raise ModelFormatError(
            f"{path} is not a compiled library; {_COMPILE}, or give a model to armnn.load"
        )
    if start + each * count > size:
        raise ModelFormatError(f"{path} is truncated; copy or compile it again")
    here = os.uname().machine
    if sys.platform != "linux" or _MACHINES.get(machine) != here:
        made_for = _MACHINES.get(machine, "another CPU")
        raise UnsupportedError(
            f"{path} is for Linux on {made_for}, and this is {sys.platform} on {here}; "
            "compile it for this machine"
        )


def _name_of(file: BinaryIO) -> str:
    """Its path, in a spelling that no other file has.

    Given a name that it has seen, the system's loader returns that library, and descriptors are
    reused. So the inode's bits go into the name, as steps that lead nowhere.
    """
    inode = os.fstat(file.fileno()).st_ino
    steps = "".join("./" if bit == "1" else "/" for bit in f"{inode:b}")
    return f"/proc/self/fd/{steps}{file.fileno()}"


def _load(path: Path, copy: BinaryIO) -> Interface:
    with ExitStack() as unload:
        library = ctypes.CDLL(_name_of(copy))
        unload.callback(_ctypes.dlclose, library._handle)
        if not hasattr(library, _NAME_SYMBOL):
            raise ModelFormatError(f"{path} is a library that armnn did not compile; {_COMPILE}")
        name = ctypes.string_at(ctypes.addressof(ctypes.c_char.in_dll(library, _NAME_SYMBOL)))
        version = library[f"{name.decode()}_interface_version"]()
        if version != VERSION:
            raise UnsupportedError(
                f"{path} has version {version} of the interface, and this armnn knows {VERSION}; "
                "upgrade armnn-core"
            )
        interface = Interface(library, name.decode())
        finalizer = weakref.finalize(interface, unload.pop_all().close)
        finalizer.atexit = False  # Exit handlers and daemon threads may still call the library.
    return interface
