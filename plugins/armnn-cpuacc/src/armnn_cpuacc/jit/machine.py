"""What the operating system says of this machine's CPU, with features named as LLVM names them.

A CPU's name is never asked: it implies features that firmware or a hypervisor may switch off.
"""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from pathlib import Path

import llvmlite.binding as llvm

_AT_HWCAP, _AT_HWCAP2 = 16, 26

# Each AArch64 feature's word and bit in Linux's auxiliary vector, and its name in macOS.
ARM_FEATURES = {
    "lse": (_AT_HWCAP, 8, "FEAT_LSE"),
    "fullfp16": (_AT_HWCAP, 10, "FEAT_FP16"),
    "rdm": (_AT_HWCAP, 12, "FEAT_RDM"),
    "dotprod": (_AT_HWCAP, 20, "FEAT_DotProd"),
    "i8mm": (_AT_HWCAP2, 13, "FEAT_I8MM"),
}

_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18


def features() -> set[str]:
    """Return the features that this process may use."""
    if platform.machine() in ("aarch64", "arm64"):
        return {"neon", *filter(_has_arm_feature, ARM_FEATURES)}
    # On x86, LLVM reads CPUID, and asks which registers the operating system has enabled.
    return {name for name, present in llvm.get_host_cpu_features().items() if present}


def _has_arm_feature(name: str) -> bool:
    word, bit, apple_name = ARM_FEATURES[name]
    if sys.platform == "darwin":
        return bool(sysctl(f"hw.optional.arm.{apple_name}"))
    getauxval = ctypes.CDLL(None).getauxval
    getauxval.argtypes, getauxval.restype = [ctypes.c_ulong], ctypes.c_ulong
    return bool(getauxval(word) >> bit & 1)


def request_amx() -> bool:
    """Ask Linux to let this process use AMX's registers. Until it does, touching them is fatal."""
    arguments = map(ctypes.c_long, (_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA))
    return sys.platform == "linux" and not ctypes.CDLL(None).syscall(*arguments)


def level2_cache_bytes() -> int:
    """Return one CPU's share of its L2 cache, or 0 if the system does not say."""
    if sys.platform == "darwin":
        sharers = sysctl("hw.perflevel0.cpusperl2") or 1
        return (sysctl("hw.perflevel0.l2cachesize") or sysctl("hw.l2cachesize")) // sharers
    cpu = max(os.sched_getaffinity(0))  # Arm numbers its big cores last.
    folder = Path(f"/sys/devices/system/cpu/cpu{cpu}/cache/index2")
    try:
        kibibytes = int((folder / "size").read_text().rstrip("K\n"))
        sharers = int((folder / "shared_cpu_map").read_text().replace(",", ""), 16).bit_count()
    except (OSError, ValueError):
        return 0
    return (kibibytes << 10) // max(sharers, 1)


def sysctl(name: str) -> int:
    """Return one of macOS's numbers, or 0 if it has none of that name."""
    value, size = ctypes.c_int64(), ctypes.c_size_t(8)
    pointers = ctypes.byref(value), ctypes.byref(size)
    ctypes.CDLL(None).sysctlbyname(name.encode(), *pointers, None, ctypes.c_size_t(0))
    return value.value
