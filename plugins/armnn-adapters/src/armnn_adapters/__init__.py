"""Run programs that were written for ONNX Runtime or LiteRT."""

import sys
import warnings
from pathlib import Path

__all__ = ["install"]

_STAND_INS = str(Path(__file__).with_name("_stand_ins"))
_PACKAGES = ("onnxruntime", "ai_edge_litert", "tflite_runtime")


def install() -> None:
    """From now on, `onnxruntime`, `ai_edge_litert` and `tflite_runtime` import as ours."""
    if _STAND_INS in sys.path:
        return
    # Unlike an import hook, `sys.path` reaches the workers that multiprocessing spawns.
    sys.path.insert(0, _STAND_INS)
    for name in _PACKAGES:
        if name in sys.modules:
            message = f"code that has imported {name} keeps the real one; call install() before it"
            warnings.warn(message, stacklevel=2)
    for name in list(sys.modules):
        if name.partition(".")[0] in _PACKAGES:
            del sys.modules[name]
