"""Making pip's PoCL work on AMD processors that are newer than its compiler.

From Zen 5 on, its LLVM calls the processor "generic", and then refuses to build anything for that.
Later releases have POCL_LLVM_CPU_NAME for this, but there are no wheels of them.
"""

import ctypes

import pyopencl as cl

_WHEEL = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_LLVM_CPU_OFFSET = 640  # Of `char *llvm_cpu` in that one build's `struct _cl_device_id`.
_UNKNOWN, _NEWEST_KNOWN = b"generic", b"znver3"


def name_unknown_cpu(device: cl.Device) -> None:
    """Give it the name that it gives Zen 4. Any other driver or processor is left alone."""
    if (device.platform.version, device.vendor) == (_WHEEL, "AuthenticAMD"):
        name = ctypes.c_char_p.from_address(device.int_ptr + _LLVM_CPU_OFFSET)
        if name.value == _UNKNOWN:
            ctypes.memmove(name, _NEWEST_KNOWN, len(_NEWEST_KNOWN) + 1)
