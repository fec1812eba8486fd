"""The entry point."""

import armnn
from armnn.graph import Evaluator
from armnn_cpuref import kernel_for
from armnn_cpuref.backend import CpuRef

ARMNN_CONTRACT = 1


@armnn.hookimpl
def armnn_backends() -> list[type[armnn.IDeviceBackend]]:
    return [CpuRef]


@armnn.hookimpl
def armnn_evaluator() -> Evaluator:
    return kernel_for
