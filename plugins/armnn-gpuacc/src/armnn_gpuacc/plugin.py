"""The entry point."""

import armnn
from armnn.backend import IDeviceBackend
from armnn_gpuacc.backend import GpuAcc

ARMNN_CONTRACT = 1


@armnn.hookimpl
def armnn_backends() -> list[type[IDeviceBackend]]:
    return [GpuAcc]
