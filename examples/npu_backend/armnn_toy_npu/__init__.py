"""A backend for a simulated NPU: memory that the host cannot address, and compiled programs."""

import armnn
from armnn_toy_npu.backend import ToyNpu

ARMNN_CONTRACT = 1


@armnn.hookimpl
def armnn_backends() -> list[type[armnn.IDeviceBackend]]:
    return [ToyNpu]
