"""Which OpenCL device to use."""

import os
from contextlib import suppress

import pyopencl as cl

from armnn.errors import BackendUnavailableError, InvalidArgumentError

DEVICE_VARIABLE = "ARMNN_GPUACC_DEVICE"

_KINDS = {
    "gpu": cl.device_type.GPU,
    "accelerator": cl.device_type.ACCELERATOR,
    "cpu": cl.device_type.CPU,
}


def choose(wanted: int | str | None) -> cl.Device:
    """By number (0 is the best), by kind or by part of a name. The default is the best."""
    if isinstance(wanted, bool) or not isinstance(wanted, int | str | None):
        raise InvalidArgumentError(f"GpuAcc's device is a number or a name, not {wanted!r}")
    source = DEVICE_VARIABLE if wanted is None else "the option 'device'"
    text = str(os.environ.get(DEVICE_VARIABLE, "") if wanted is None else wanted).strip()
    devices = sorted(filter(_is_usable, _installed()), key=_merit, reverse=True)
    if not devices:
        raise BackendUnavailableError(
            "no OpenCL 1.2 device was found; install your GPU's OpenCL driver, "
            "or `pip install 'pyopencl[pocl]'` for one that runs on the CPU"
        )
    for number, device in enumerate(devices):
        if _matches(text.casefold(), number, device):
            return device
    listed = ", ".join(f"{number}: {_full_name(device)}" for number, device in enumerate(devices))
    raise BackendUnavailableError(f"{source} is {text!r}, but the OpenCL devices are {listed}")


def is_nvidia(device: cl.Device) -> bool:
    return "cl_nv_device_attribute_query" in device.extensions


def _installed() -> list[cl.Device]:
    devices: dict[tuple[str, str], list[cl.Device]] = {}  # A platform can be listed twice.
    with suppress(cl.Error):  # Having no platform, or no device on one, is an error to OpenCL.
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                devices.setdefault((platform.name, platform.version), platform.get_devices())
    return [device for listed in devices.values() for device in listed]


def _is_usable(device: cl.Device) -> bool:
    is_recent = not device.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
    return bool(is_recent and device.available and device.compiler_available)


def _merit(device: cl.Device) -> tuple[bool, bool, int]:
    speed = device.max_compute_units * device.max_clock_frequency
    return bool(device.type & cl.device_type.GPU), not device.host_unified_memory, speed


def _matches(text: str, number: int, device: cl.Device) -> bool:
    if text in _KINDS:
        return bool(device.type & _KINDS[text])
    if text.isdecimal() and len(text) < 3:  # A longer number, such as 4090, is part of a name.
        return int(text) == number
    return text in _full_name(device).casefold()


def _full_name(device: cl.Device) -> str:
    return f"{device.name.strip()} ({device.platform.name})"
