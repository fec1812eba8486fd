"""CpuAcc for CPUs that this machine is not. AArch64 programs are linked here and run by QEMU."""

import struct
import subprocess
import tempfile
from pathlib import Path

import attrs
import numpy as np

from armnn_cpuacc.backend import CpuAcc
from armnn_cpuacc.jit import cache
from armnn_cpuacc.jit.kernel import Call, Code
from armnn_cpuacc.jit.target import TARGETS, target, targeting
from armnn_cpuacc.native import runner
from armnn_cpuacc.native.program import Address, PerThread, Program, codes_of
from support.cpuacc.guarded import load_on

NEON, NEON_DOTPROD = TARGETS["pi4"], TARGETS["pi5"]

_BASE = 0x400000
_HEADERS = 4096


def other_x86():
    """Plain AVX2 on a CPU with AVX-512. On one without, AVX-512's tiles, which LLVM then splits."""
    host = target()
    if host.isa == "avx2":
        return attrs.evolve(host, isa="avx512")
    return attrs.evolve(TARGETS["x86-64-v3"], triple=host.triple)


def run_on_aarch64(model, inputs, cpu=NEON, fallback=(), **options):
    with targeting(cpu), load_on(_Emulated, model, fallback, threads=1, **options) as session:
        return session.run(inputs)


class _Emulated(CpuAcc):
    name = "Emulated"

    def link(self, functions, context):
        return lambda: _run_in_qemu([call for function in functions for call in function.calls])


@attrs.frozen(eq=False)
class _Table:
    """Stands for an array, so that the program asks where it is."""

    array: np.ndarray


def _with_tables(item, seen):
    if id(item) not in seen:
        changed = item
        if isinstance(item, np.ndarray):
            changed = _Table(item)
        elif isinstance(item, tuple):
            changed = tuple(_with_tables(field, seen) for field in item)
        elif isinstance(item, Call | Address | PerThread):
            name = {Call: "parameters", Address: "base", PerThread: "start"}[type(item)]
            changed = attrs.evolve(item, **{name: _with_tables(getattr(item, name), seen)})
        seen[id(item)] = changed
    return seen[id(item)]


class _Image(bytearray):
    """The memory of the emulated process, from `_BASE`."""

    def place(self, data, alignment=64):
        self += bytes(-len(self) % alignment) + bytes(data)
        return _BASE + len(self) - len(data)


def _run_in_qemu(calls):
    image, copies = _Image(_HEADERS), {}
    main = Code(runner.run_alone.function, None, runner.JobParameters)
    objects = cache.object_files([main, *codes_of(calls)], target())
    addresses = {code: _link(image, data, symbol) for code, (symbol, data) in objects.items()}
    image.place(b"", 4096)  # QEMU is slow to write to a page that holds code.

    def resolve(base):
        if isinstance(base, _Table):
            return image.place(base.array.tobytes())
        memory = base.region.storage
        if id(memory) not in copies:
            copies[id(memory)] = memory, image.place(memory.tobytes())
        return copies[id(memory)][1] + base.offset

    tables = Program(_with_tables(tuple(calls), {}), 1, addresses, resolve).tables
    table = image.place(b"")
    is_inside = (tables >= tables.ctypes.data) & (tables <= tables.ctypes.data + tables.nbytes)
    image.place(np.where(is_inside, tables - tables.ctypes.data + table, tables).tobytes())
    _write_headers(image, addresses[main], table)

    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        program.write_bytes(image)
        program.chmod(0o700)
        after = subprocess.run(["qemu-aarch64", program], stdout=subprocess.PIPE, check=True).stdout
    for memory, address in copies.values():
        memory[...] = np.frombuffer(after, np.uint8, memory.size, address - _BASE)


def _write_headers(image, main, table):
    """Make the image an ELF file that calls `main(0, table)`, prints its memory and exits."""

    def move(register, value):
        low, high = value & 0xFFFF, value >> 16
        return 0xD2800000 | low << 5 | register, 0xF2A00000 | high << 5 | register  # movz, movk

    call_x9, system_call, write, exit_ = 0xD63F0120, 0xD4000001, 64, 93
    start = (
        *(*move(0, 0), *move(1, table), *move(9, main), call_x9),
        *(*move(0, 1), *move(1, _BASE), *move(2, len(image)), *move(8, write), system_call),
        *(*move(0, 0), *move(8, exit_), system_call),
    )
    header = struct.pack(
        "<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 183, 1, _BASE + 120, 64, 0, 0, 64, 56, 1, 0, 0, 0
    )
    segment = struct.pack("<IIQQQQQQ", 1, 7, 0, _BASE, _BASE, len(image), len(image), 4096)
    headers = header + segment + struct.pack(f"<{len(start)}I", *start)
    image[: len(headers)] = headers


def _link(image, data, entry):
    """Place an ELF object's code and constants, relocate them, and return `entry`'s address."""
    (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
    sections = [struct.unpack_from("<IIQQQQIIQQ", data, table + 64 * n) for n in range(count)]
    contents = [data[section[4] : section[4] + section[5]] for section in sections]
    places = {n: image.place(contents[n]) for n, section in enumerate(sections) if section[2] & 2}
    symbol_table = next(n for n, section in enumerate(sections) if section[1] == 2)
    names = contents[sections[symbol_table][6]]
    symbols = [
        (names[name:].partition(b"\0")[0].decode(), places.get(section), value)
        for name, _, _, section, value, _ in struct.iter_unpack("<IBBHQQ", contents[symbol_table])
    ]
    for section, relocations in zip(sections, contents, strict=True):
        if section[1] == 4 and sections[section[7]][2] & 4:  # Those of executable sections.
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", relocations):
                name, start, value = symbols[symbol]
                assert start, f"a kernel needs {name} from a library"
                here = places[section[7]] + offset
                (word,) = struct.unpack_from("<I", image, here - _BASE)
                word |= _relocation(kind, start + value + addend, here)
                struct.pack_into("<I", image, here - _BASE, word)
    return next(start + value for name, start, value in symbols if name == entry)


def _relocation(kind, there, here):
    if kind == 275:  # ADR_PREL_PG_HI21
        pages = (there >> 12) - (here >> 12)
        return (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5
    if kind in (282, 283):  # JUMP26, CALL26
        return (there - here) >> 2 & 0x3FFFFFF
    scale = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}[kind]  # The ABS_LO12_NC family
    return (there & 0xFFF) >> scale << 10
