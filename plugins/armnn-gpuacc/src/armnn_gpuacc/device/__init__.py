"""The OpenCL device: choosing it, building programs for it and queueing work on it."""

from armnn_gpuacc.device.device import Device
from armnn_gpuacc.device.errors import backend_error, driver_errors
from armnn_gpuacc.device.lifetime import require_driver
from armnn_gpuacc.device.stream import Stream

__all__ = ["Device", "Stream", "backend_error", "driver_errors", "require_driver"]
