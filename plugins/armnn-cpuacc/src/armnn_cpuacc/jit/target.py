"""The instruction set that kernels are compiled for."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from contextvars import ContextVar

import attrs
import llvmlite.binding as llvm

from armnn_cpuacc.jit import machine

ISA_VARIABLE = "ARMNN_CPUACC_ISA"

# What each instruction set needs of the CPU, best first.
_REQUIRED_FEATURES = {
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "avx2": {"avx2", "fma"},
    "neon": {"neon"},
}
# What else the kernels use. Nothing more reaches the compiler, or the key of the kernel cache.
_OPTIONAL_FEATURES = {
    "avx512": {"avx512vnni", "avx512vbmi", "avx512fp16", "amx-int8"},
    "avx2": {"avxvnni"},
    "neon": {"lse", "rdm", "dotprod", "fullfp16", "i8mm"},
}

# Below the first, blocks are too small to repay their set-up. Above the second, they gain nothing.
_LEAST_CACHE, _MOST_CACHE = 256 << 10, 2 << 20


class UnsupportedCpuError(Exception):
    """This CPU has no instruction set that the kernels are written for."""


@attrs.frozen(cache_hash=True)
class Target:
    """An instruction set (`isa`) and the features that kernels may use, as LLVM names them.

    `cache_bytes` is the L2 cache that one core can count on. It sizes blocks, which are arguments
    of the kernels, and so is left out of the `repr` that names their machine code.
    """

    isa: str
    triple: str
    features: tuple[str, ...]
    cache_bytes: int = attrs.field(repr=False)

    @property
    def names(self) -> list[str]:
        """The fullest of the `TARGETS` whose code runs here. Several may have the same code."""
        usable = {
            name: len(each.features)
            for name, each in TARGETS.items()
            if each.isa == self.isa and all(map(self.has, each.features))
        }
        return [name for name, count in usable.items() if count == max(usable.values())]

    @property
    def vector_bytes(self) -> int:
        return {"avx512": 64, "avx2": 32, "neon": 16}[self.isa]

    @property
    def lanes(self) -> int:
        """How many 32-bit values fill a vector register."""
        return self.vector_bytes // 4

    @property
    def registers(self) -> int:
        return 16 if self.isa == "avx2" else 32

    def has(self, feature: str) -> bool:
        """Whether an LLVM feature, such as "avx512vnni" or "dotprod", may be used."""
        return feature in self.features

    def machine(self) -> llvm.TargetMachine:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu="generic" if self.isa == "neon" else "x86-64-v3",
            features=",".join(f"+{feature}" for feature in self.features),
            opt=2,
            reloc="pic",
            codemodel="small",
        )


def _target(isa: str, *optional: str, cache_kib: int = 512) -> Target:
    triple = f"{'aarch64' if isa == 'neon' else 'x86_64'}-unknown-linux-gnu"
    return Target(
        isa, triple, tuple(sorted({*_REQUIRED_FEATURES[isa], *optional})), cache_kib << 10
    )


_ARMV8_2 = ("lse", "rdm", "dotprod", "fullfp16")
_ICE_LAKE = ("avx512vnni", "avx512vbmi")

TARGETS = {
    "pi4": _target("neon", cache_kib=256),
    "pi5": _target("neon", *_ARMV8_2),
    "phone": _target("neon", *_ARMV8_2, "i8mm"),
    "graviton3": _target("neon", *_ARMV8_2, "i8mm", cache_kib=1024),
    "x86-64-v3": _target("avx2"),
    "alderlake": _target("avx2", "avxvnni"),
    "x86-64-v4": _target("avx512", cache_kib=1024),
    "icelake": _target("avx512", *_ICE_LAKE, cache_kib=1024),
    "sapphirerapids": _target("avx512", *_ICE_LAKE, "avx512fp16", "amx-int8", cache_kib=2048),
}
"""Linux machines by name. Code for one runs on any CPU that has its features."""

_override: ContextVar[Target | None] = ContextVar("target", default=None)


def target() -> Target:
    """Return the target in force: the host's, unless `targeting` or the environment says else."""
    return _override.get() or _host_target(os.environ.get(ISA_VARIABLE, ""))


@contextlib.contextmanager
def targeting(other: Target) -> Iterator[None]:
    """Lower and compile for `other` inside the block."""
    token = _override.set(other)
    try:
        yield
    finally:
        _override.reset(token)


@functools.cache
def _host_target(wanted: str) -> Target:
    features = machine.features()
    isas = [isa for isa, required in _REQUIRED_FEATURES.items() if required <= features]
    if not isas:
        raise UnsupportedCpuError("it needs an x86-64 CPU with AVX2 and FMA, or an AArch64 CPU")
    choices = {isa: _target(isa, *(features & _OPTIONAL_FEATURES[isa])) for isa in isas}
    choices |= {name: each for name, each in TARGETS.items() if features >= set(each.features)}
    if wanted and wanted not in choices:
        known = ", ".join(choices)
        raise UnsupportedCpuError(f"{ISA_VARIABLE} is {wanted!r}, but this CPU has only {known}")
    chosen = choices[wanted or isas[0]]
    if chosen.has("amx-int8") and not machine.request_amx():
        chosen = _target(chosen.isa, *(set(chosen.features) - {"amx-int8"}))
    cache_bytes = machine.level2_cache_bytes() or chosen.cache_bytes
    return attrs.evolve(
        chosen,
        triple=llvm.get_process_triple(),
        cache_bytes=min(max(cache_bytes, _LEAST_CACHE), _MOST_CACHE),
    )
