"""Damaging model files of any format, and putting them through load and run."""

import math
import traceback
from pathlib import Path

import numpy as np

import armnn
from armnn.sizes import round_up
from support.loading import load
from support.onnx_mutation import OnnxMutator
from support.tree_mutation import SAVED_SIGNATURE, SavedMutator, TfliteMutator, resealed

# Low enough that no accepted model can ask for much time or memory.
LIMITS = armnn.Limits(tensor_bytes=2**25, nodes=5000, loop_trips=200)
HARMLESS = {"ran", "refused"}
_BYTES = (0, 1, 2, 3, 4, 5, 7, 9, 16, 127, 128, 255)
_WORDS = (0, 1, 2, -1, -2, 255, 1000, 2**16, 2**20, 2**31 - 1, -(2**31))
_FLOATS = (0.0, -1.0, 1e-38, 1e-20, 1e20, 3e38, math.inf, math.nan)


def mutators_of(content):
    """One that damages its bytes, and one that knows its format."""
    if content.startswith(SAVED_SIGNATURE):
        return ByteMutator(content), SavedMutator(content)
    return ByteMutator(content), (TfliteMutator if content[4:8] == b"TFL3" else OnnxMutator)(
        content
    )


class ByteMutator:
    """Most of a real model is weights, where damage changes nothing. This aims at the rest."""

    def __init__(self, content):
        self._content = content
        blocks = np.frombuffer(content.ljust(round_up(len(content), 16), b"\0"), np.uint8)
        blocks = blocks.reshape(-1, 16)
        zeros, letters = (blocks == 0).sum(1), ((blocks >= 48) & (blocks < 123)).sum(1)
        self._places = 16 * np.flatnonzero((zeros >= 4) & (zeros < 16) | (letters >= 10))

    def mutate(self, rng):
        data = bytearray(self._content)
        for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
            place = int(rng.integers(len(data)))
            if self._places.size and rng.random() < 0.8:
                place = min(int(rng.choice(self._places) + rng.integers(16)), len(data) - 1)
            word = slice(place // 4 * 4, place // 4 * 4 + 4)
            match rng.integers(6):
                case 0:
                    data[place] ^= 1 << rng.integers(8)
                case 1:
                    data[place] = rng.choice(_BYTES)
                case 2 | 3:
                    data[word.start] = (data[word.start] + rng.choice([-2, -1, 1, 2, 4])) % 256
                case 4:
                    data[word] = np.int32(rng.choice(_WORDS)).tobytes()
                case 5:
                    data[word] = np.float32(rng.choice(_FLOATS)).tobytes()
        return resealed(bytes(data[: rng.integers(len(data))] if rng.random() < 0.02 else data))


def exercise(content, backends=("CpuRef",)):
    """The `ArmnnError` that the model gives, or None if it runs. Any other error is a fault."""
    try:
        with load(content, backends, limits=LIMITS) as session:
            feeds = {name: _feed(name, info) for name, info in session.inputs.items()}
            session.run(feeds)
    except armnn.ArmnnError as error:
        return error
    return None


def outcome_of(content, backends=("CpuRef",)):
    """One of `HARMLESS`, or else the name of a fault."""
    try:
        error = cause = exercise(content, backends)
    except Exception as escaped:
        return _fault("escaped", escaped)
    while cause and cause.__cause__:
        cause = cause.__cause__
    # A kernel that fails was handed a node that its operator's checks should have refused.
    if isinstance(error, armnn.BackendError) or isinstance(cause, MemoryError):
        return _fault("unchecked", cause)
    return "refused" if error else "ran"


def _fault(kind, error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{kind}-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"


def _feed(name, info):
    shape = [2 if size is None else size for size in info.shape or ()]
    LIMITS.check("tensor_bytes", math.prod(max(size, 1) for size in shape) * 8, name)
    return np.resize(np.array([1, 0, 2, 1, 3]).astype(info.dtype), shape)
