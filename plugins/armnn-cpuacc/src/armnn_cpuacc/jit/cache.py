"""Machine code for kernels: from this process's memory, from disk, or else from the compiler."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import threading
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import llvmlite
import llvmlite.binding as llvm

from armnn.backend import DiskCache
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import Target, target

_addresses: dict[tuple[Code, Target], int] = {}
lock = threading.RLock()
os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def addresses(codes: Iterable[Code]) -> dict[Code, int]:
    """Return the address of each kernel's machine code, which lives as long as the process."""
    host, codes = target(), list(dict.fromkeys(codes))
    with lock:
        missing = [code for code in codes if (code, host) not in _addresses]
        for code, (symbol, data) in object_files(missing, host).items():
            engine = _engine(host)
            engine.add_object_file(llvm.ObjectFileRef.from_data(data))
            engine.finalize_object()
            _addresses[code, host] = engine.get_function_address(symbol)
        return {code: _addresses[code, host] for code in codes}


def object_files(codes: Iterable[Code], target: Target) -> dict[Code, tuple[str, bytes]]:
    """Return each kernel's symbol and object file, compiling those that are not on disk."""
    symbols = {code: _symbol(code, target) for code in codes}
    disk = DiskCache("cpuacc")
    objects = {code: disk.get(symbol) or b"" for code, symbol in symbols.items()}
    missing = [code for code, data in objects.items() if not data]
    for number, code in enumerate(missing, 1):
        _show_progress(f"CpuAcc: compiling kernel {number} of {len(missing)} (first run only)")
        from armnn_cpuacc.jit.compiler import compile_object  # Importing Numba takes a while.

        objects[code] = compile_object(code, target, symbols[code])
        disk.put(symbols[code], objects[code])
    if missing:
        _show_progress("")
    return {code: (symbols[code], data) for code, data in objects.items()}


@functools.cache
def _engine(host: Target) -> llvm.ExecutionEngine:
    # llvmlite's memory manager keeps an object's code within reach of its constants.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host.machine(), use_lmm=True)
    engine.close = lambda: None  # At exit, another thread may still be inside a kernel.
    return engine


def _show_progress(text: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


def _symbol(code: Code, target: Target) -> str:
    """Name a kernel after everything that decides its machine code."""
    identity = (
        _source_digest(code.function.__module__),
        code.variant,
        target,
        llvmlite.__version__,
    )
    return f"{code.function.__name__}_{hashlib.sha256(repr(identity).encode()).hexdigest()[:32]}"


@functools.cache
def _source_digest(module_name: str) -> str:
    """Hash a kernel's module, the modules of ours that it draws on, and the compiler."""
    modules, pending = set(), [module_name]
    while pending:
        module = sys.modules[pending.pop()]
        if module not in modules:
            modules.add(module)
            pending += filter(lambda name: name.startswith("armnn_cpuacc."), _origins(module))
    files = {Path(str(module.__file__)) for module in modules}
    files.update(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(files)))).hexdigest()


def _origins(module: ModuleType) -> list[str]:
    """Return the names of the modules that a module's globals come from."""
    return [
        item.__name__ if isinstance(item, ModuleType) else str(getattr(item, "__module__", ""))
        for item in vars(module).values()
    ]
