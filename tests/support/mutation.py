"""Damaging model files of any format, and putting them through load and run."""

import math
import re
import traceback
from pathlib import Path

import numpy as np

import armnn
from armnn.sizes import round_up
from support.folder_mutation import FOLDER_SIGNATURE, FolderMutator, reply_from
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
    if content.startswith(FOLDER_SIGNATURE):
        return (FolderMutator(content),)
    if content.startswith(SAVED_SIGNATURE):
        return ByteMutator(content), SavedMutator(content)
    knowing = TfliteMutator if content[4:8] == b"TFL3" else OnnxMutator
    return ByteMutator(content), knowing(content)


def with_open_sizes(model):
    """An ONNX model whose inputs' sizes are open. Each is named for what it was, as in `was 7`."""
    for port in model.graph.input:
        for size in port.type.tensor_type.shape.dim:
            size.dim_param = f"was {size.dim_value or 2}"
    return model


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
        if isinstance(content, bytes) and content.startswith(FOLDER_SIGNATURE):
            reply_from(content, backends, LIMITS)
        else:
            _run_at_several_sizes(content, backends)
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


def _run_at_several_sizes(content, backends):
    with load(content, backends, limits=LIMITS) as session:
        ports = session.inputs.items()
        session.run({name: _feed(name, info, {}) for name, info in ports})
        usual = sorted({size for _, info in ports for size in _open_sizes(info).values()})
        for old, new in zip(usual[::-1], [11, 1, 0], strict=False):
            try:
                session.run({name: _feed(name, info, {old: new}) for name, info in ports})
            except armnn.InvalidArgumentError:  # The model need not take this size.
                continue


def _open_sizes(info):
    """By axis, a size that is likely to suit."""
    axes = [axis for axis, size in enumerate(info.shape or ()) if size is None]
    names = dict(enumerate(info.dimension_names or ()))
    found = {axis: re.fullmatch(r"was (\d{1,4})", names.get(axis) or "") for axis in axes}
    return {axis: int(match[1]) if match else 2 for axis, match in found.items()}


def _feed(name, info, changes):
    sizes = {axis: changes.get(size, size) for axis, size in _open_sizes(info).items()}
    shape = [sizes.get(axis, size) for axis, size in enumerate(info.shape or ())]
    LIMITS.check("tensor_bytes", math.prod(max(size, 1) for size in shape) * 8, name)
    return np.resize(np.array([1, 0, 2, 1, 3]).astype(info.dtype), shape)
