"""The entry point. Discovery imports this, so it imports neither LLVM nor the kernels."""

import armnn
from armnn.backend import ICompiler, IDeviceBackend
from armnn_cpuacc.backend import CpuAcc
from armnn_cpuacc.compiler import CpuAccCompiler

ARMNN_CONTRACT = 1


@armnn.hookimpl
def armnn_backends() -> list[type[IDeviceBackend]]:
    return [CpuAcc]


@armnn.hookimpl
def armnn_compilers() -> list[type[ICompiler]]:
    return [CpuAccCompiler]
