"""PyArmNN's interface over armnn, so that existing programs run unchanged."""

# ruff: noqa: F403
from pyarmnn._building.descriptors import *
from pyarmnn._building.network import *
from pyarmnn._building.slots import *
from pyarmnn._building.views import *
from pyarmnn._enums import *
from pyarmnn._optimizing import *
from pyarmnn._options import *
from pyarmnn._parsers import *
from pyarmnn._profiler import *
from pyarmnn._quantization import *
from pyarmnn._runtime import *
from pyarmnn._tensor_info import *
from pyarmnn._tensors import *

ARMNN_VERSION = __version__ = "22.0.0"  # What Arm NN 20.08 reports. Programs check it.


def GetVersion() -> str:
    return ARMNN_VERSION


def GetMajorVersion() -> str:
    return ARMNN_VERSION.split(".")[0]


def GetMinorVersion() -> str:
    return ARMNN_VERSION.split(".")[1]
