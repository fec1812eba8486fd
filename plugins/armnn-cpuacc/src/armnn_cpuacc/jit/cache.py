"""Machine code for kernels: from this process's memory, from disk, or else from the compiler."""

from __future__ import annotations

import functools
import hashlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import llvmlite
import llvmlite.binding as llvm

from armnn.backend import DiskCache, ForkSafeLock
from armnn.sizes import pinned
from armnn_cpuacc.jit.kernel import Code
from armnn_cpuacc.jit.target import Target, target

_Result = TypeVar("_Result")

# Beside a kernel's own module and what that draws on, these decide its machine code.
_COMPILER_MODULES = ("compiler", "kernel", "target", "template", "tracing", "value", "vector")

_addresses: dict[tuple[Code, Target], int] = {}
_compiling = ForkSafeLock()

# One thread at a time uses Numba and LLVM, and a fork waits for it: neither can be left midway.
llvm_lock = threading.RLock()
os.register_at_fork(
    before=llvm_lock.acquire, after_in_parent=llvm_lock.release, after_in_child=llvm_lock.release
)


def addresses(codes: Iterable[Code]) -> dict[Code, int]:
    """Return the address of each kernel's machine code, which lives as long as the process."""
    # A size in a variant is compiled in, so an open one holds the plan to its present value.
    host, codes = target(), list(map(pinned, dict.fromkeys(codes)))
    missing = [code for code in codes if (code, host) not in _addresses]
    for code, (symbol, data) in object_files(missing, host).items():
        with llvm_lock:
            _addresses[code, host] = _load(host, symbol, data)
    return {code: _addresses[code, host] for code in codes}


def symbols_of(codes: Iterable[Code]) -> list[str] | None:
    """Return what `stored_addresses` takes, unless the kernels are for another machine."""
    cpu = target()
    return (
        [_symbol(code, cpu) for code in codes] if cpu.triple == llvm.get_process_triple() else None
    )


@functools.cache
def compiler_digest() -> str:
    """Hash the compiler's source, which a process that finds its kernels on disk never imports."""
    return hashlib.sha256(b"".join(map(Path.read_bytes, _compiler_files()))).hexdigest()


def stored_addresses(symbols: Iterable[str]) -> dict[str, int] | None:
    """Load kernels without importing their source, unless one has gone from the disk."""
    disk, host, found = DiskCache("cpuacc"), target(), {}
    for symbol in set(symbols):
        with llvm_lock:
            if address := _engine(host).get_function_address(symbol):
                found[symbol] = address
            elif data := disk.get(symbol):
                found[symbol] = _load(host, symbol, data)
            else:
                return None
    return found


def object_files(codes: Iterable[Code], target: Target) -> dict[Code, tuple[str, bytes]]:
    """Return each kernel's symbol and object file, compiling those that are not on disk."""
    symbols = {code: _symbol(code, target) for code in codes}
    disk = DiskCache("cpuacc")
    objects = {code: disk.get(symbol) or b"" for code, symbol in symbols.items()}
    if not all(objects.values()):
        from armnn_cpuacc.jit.workers import Job, compile_all

        with _compiling:  # Of threads that need the same kernels, the later find them on disk.
            objects = {code: objects[code] or disk.get(symbols[code]) or b"" for code in symbols}
            jobs = [Job(code, target, symbols[code]) for code in symbols if not objects[code]]
            with closing(compile_all(jobs)) as results:
                for job, data in _with_progress(results, len(jobs)):
                    objects[job.code] = data
                    disk.put(job.symbol, data)
    return {code: (symbols[code], data) for code, data in objects.items()}


def _load(host: Target, symbol: str, data: bytes) -> int:
    engine = _engine(host)
    if not engine.get_function_address(symbol):  # Another thread may have come first.
        engine.add_object_file(llvm.ObjectFileRef.from_data(data))
    engine.finalize_object()
    return int(engine.get_function_address(symbol))


@functools.cache
def _engine(host: Target) -> llvm.ExecutionEngine:
    # llvmlite's memory manager keeps an object's code within reach of its constants.
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host.machine(), use_lmm=True)
    engine.close = lambda: None  # At exit, another thread may still be inside a kernel.
    return engine


def _with_progress(results: Iterator[_Result], count: int) -> Iterator[_Result]:
    try:
        for number in range(1, count + 1):
            _show_progress(f"CpuAcc: compiling kernel {number} of {count} (first run only)")
            yield next(results)
    finally:
        _show_progress("")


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
    files.update(_compiler_files())
    # An imported number does not tell which module it came from, so its value counts.
    numbers = sorted(
        (name, item)
        for module in modules
        for name, item in vars(module).items()
        if type(item) in (int, float)
    )
    sources = b"".join(map(Path.read_bytes, sorted(files)))
    return hashlib.sha256(sources + repr(numbers).encode()).hexdigest()


def _compiler_files() -> list[Path]:
    return [Path(__file__).with_name(f"{name}.py") for name in _COMPILER_MODULES]


def _origins(module: ModuleType) -> list[str]:
    """Return the names of the modules that a module's globals come from."""
    return [
        item.__name__ if isinstance(item, ModuleType) else str(getattr(item, "__module__", ""))
        for item in vars(module).values()
    ]
