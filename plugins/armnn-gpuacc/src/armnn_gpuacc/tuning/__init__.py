"""Choosing among a node's kernel variants by measuring them on the device."""

from armnn_gpuacc.tuning.file import TuningFile
from armnn_gpuacc.tuning.stopwatch import Stopwatch
from armnn_gpuacc.tuning.tuner import Tuner, TuningLevel

__all__ = ["Stopwatch", "Tuner", "TuningFile", "TuningLevel"]
