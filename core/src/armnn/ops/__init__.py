"""The operators: one small set for every model format and backend."""

# ruff: noqa: F403
from armnn.ops._checks import UNBOUNDED as UNBOUNDED
from armnn.ops._checks import Bounds as Bounds
from armnn.ops.composite import *
from armnn.ops.convolution import *
from armnn.ops.detection import *
from armnn.ops.elementwise import *
from armnn.ops.indexing import *
from armnn.ops.layout import *
from armnn.ops.linear import *
from armnn.ops.pooling import *
from armnn.ops.quantization import *
from armnn.ops.random import *
from armnn.ops.recurrent import *
from armnn.ops.reduction import *
from armnn.ops.resize import *
from armnn.ops.selection import *
from armnn.ops.signal import *
