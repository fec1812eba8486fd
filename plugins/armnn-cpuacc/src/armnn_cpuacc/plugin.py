"""The entry point. Discovery imports this, so it imports neither LLVM nor the kernels."""

import armnn
from armnn.backend import IDeviceBackend
from armnn_cpuacc.backend import CpuAcc

ARMNN_CONTRACT = 1


@armnn.hookimpl
def armnn_backends() -> list[type[IDeviceBackend]]:
    return [CpuAcc]
