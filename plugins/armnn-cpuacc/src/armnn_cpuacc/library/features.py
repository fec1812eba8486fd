"""Where a CPU says whether it has each feature that a target's code may use."""

from __future__ import annotations

from armnn_cpuacc.jit import machine
from armnn_cpuacc.jit.target import Target

_EAX, _EBX, _ECX, _EDX = range(4)

# CPUID's leaf, subleaf, register and bit. All x86 kernels are compiled for this level at least.
_X86_64_V3 = {
    "sse3": (1, 0, _ECX, 0),
    "ssse3": (1, 0, _ECX, 9),
    "fma": (1, 0, _ECX, 12),
    "cx16": (1, 0, _ECX, 13),
    "sse4.1": (1, 0, _ECX, 19),
    "sse4.2": (1, 0, _ECX, 20),
    "movbe": (1, 0, _ECX, 22),
    "popcnt": (1, 0, _ECX, 23),
    "osxsave": (1, 0, _ECX, 27),
    "avx": (1, 0, _ECX, 28),
    "f16c": (1, 0, _ECX, 29),
    "bmi": (7, 0, _EBX, 3),
    "avx2": (7, 0, _EBX, 5),
    "bmi2": (7, 0, _EBX, 8),
    "lzcnt": (0x80000001, 0, _ECX, 5),
}
_X86 = {
    **_X86_64_V3,
    "avx512f": (7, 0, _EBX, 16),
    "avx512dq": (7, 0, _EBX, 17),
    "avx512bw": (7, 0, _EBX, 30),
    "avx512vl": (7, 0, _EBX, 31),
    "avx512vbmi": (7, 0, _ECX, 1),
    "avx512vnni": (7, 0, _ECX, 11),
    "avx512fp16": (7, 0, _EDX, 23),
    "amx-int8": (7, 0, _EDX, 25),
    "avxvnni": (7, 1, _EAX, 4),
}
# The registers that the operating system must have enabled, as bits of XCR0.
_AVX_STATE, _AVX512_STATE, _TILE_STATE = 0x6, 0xE0, 0x60000

_NEON = 16, 1  # Its word and bit in Linux's auxiliary vector.


def checks(cpu: Target) -> list[tuple[int, int, int, int]]:
    """Return the fields of a `struct feature` for each feature that must be there."""
    if cpu.isa != "neon":
        return [_X86[name] for name in dict.fromkeys([*_X86_64_V3, *cpu.features])]
    bits = (_NEON if name == "neon" else machine.ARM_FEATURES[name][:2] for name in cpu.features)
    return [(word, 0, 0, bit) for word, bit in bits]


def register_state(cpu: Target) -> int:
    state = _AVX_STATE
    if cpu.isa == "avx512":
        state |= _AVX512_STATE
    if cpu.has("amx-int8"):
        state |= _TILE_STATE
    return state
