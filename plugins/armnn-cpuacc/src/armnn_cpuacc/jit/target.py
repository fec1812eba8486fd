"""The instruction set that kernels are compiled for."""

from __future__ import annotations

import contextlib
import functools
import os
import platform
from collections.abc import Iterator
from contextvars import ContextVar

import attrs
import llvmlite.binding as llvm

ISA_VARIABLE = "ARMNN_CPUACC_ISA"

# What each instruction set needs of the CPU, best first.
_REQUIRED_FEATURES = {
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "avx2": {"avx2", "fma"},
    "neon": {"neon"},
}


class UnsupportedCpuError(Exception):
    """This CPU has no instruction set that the kernels are written for."""


@attrs.frozen(cache_hash=True)
class Target:
    """An instruction set (`isa`) and the LLVM description of one CPU that has it."""

    isa: str
    triple: str
    cpu: str
    features: tuple[str, ...]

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

    @property
    def cache_bytes(self) -> int:
        """The L2 cache that one core can count on, among the CPUs with this instruction set."""
        return (1024 if self.isa == "avx512" else 512) << 10

    def has(self, feature: str) -> bool:
        """Whether an LLVM feature, such as "avx512vnni" or "dotprod", may be used."""
        return feature in self.features

    def machine(self) -> llvm.TargetMachine:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu,
            features=",".join(f"+{feature}" for feature in self.features),
            opt=2,
            reloc="pic",
            codemodel="small",
        )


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
    features = {name for name, present in llvm.get_host_cpu_features().items() if present}
    if platform.machine() in ("aarch64", "arm64"):
        features.add("neon")  # Part of the architecture, so LLVM need not report it.
    usable = [isa for isa, required in _REQUIRED_FEATURES.items() if required <= features]
    if not usable:
        raise UnsupportedCpuError("it needs an x86-64 CPU with AVX2 and FMA, or an AArch64 CPU")
    if wanted and wanted not in usable:
        raise UnsupportedCpuError(f"{ISA_VARIABLE} is {wanted!r}, but this CPU has only {usable}")
    isa = wanted or usable[0]
    if isa == "avx2":
        features = {name for name in features if not name.startswith(("avx512", "avx10", "amx"))}
    # An x86 CPU's name implies features that a hypervisor may hide, and AVX-512 where AVX2 was
    # asked for. So only the features describe it, and one cache serves CPUs that share them.
    cpu = llvm.get_host_cpu_name() if isa == "neon" else "x86-64-v3"
    return Target(isa, llvm.get_process_triple(), cpu, tuple(sorted(features)))
