"""Damage that leaves a TFLite file or a saved network well formed, so that it gets past parsing."""

import copy
import enum
import json
import math
import struct
import tempfile
import zlib
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema

import armnn
from armnn import ops
from support.loading import runtime
from support.tflite_builder import serialize

SAVED_SIGNATURE = b"\x89armnn\r\n"

_INTEGERS = (*range(-2, 10), 16, 17, 127, 255, 1000, 2**16, 2**20, 2**31 - 1, -(2**31), 2**62)
_FLOATS = (0.0, -1.0, 0.5, 1e-38, 1e-20, 1e20, 3e38, math.inf, math.nan)
_VOCABULARIES = (
    [np.dtype(code).name for code in "?bBhHiIlLefd"],
    list(ops.__all__),
    *(
        [member.value for member in kind]
        for kind in vars(ops).values()
        if isinstance(kind, enum.EnumType)
    ),
)


class TfliteMutator:
    def __init__(self, content):
        self._content = content

    def mutate(self, rng):
        while True:
            root = schema.ModelT.InitFromPackedBuf(bytearray(self._content))
            try:
                damage(root, rng)
                return serialize(root)
            except (AttributeError, OverflowError, TypeError, ValueError, struct.error):
                continue  # The value does not fit its field.


class SavedMutator:
    def __init__(self, content):
        end = 24 + int.from_bytes(content[16:24], "little")
        self._head, self._text, self._constants = content[:16], content[24:end], content[end:]

    def mutate(self, rng):
        description = json.loads(self._text)
        damage(description, rng)
        text = json.dumps(description).encode()
        return resealed(self._head + struct.pack("<Q", len(text)) + text + self._constants)


def resealed(content):
    """A saved network with its checksum put right, which would otherwise catch all damage."""
    if not content.startswith(SAVED_SIGNATURE):
        return content
    return content[:12] + struct.pack("<I", zlib.crc32(content[16:])) + content[16:]


def as_saved(content):
    """The model as a saved network, or None if it cannot be one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.armnn")
        try:
            armnn.save_network(armnn.read_model(content, runtime=runtime()), path)
        except armnn.ArmnnError:
            return None
        return path.read_bytes()


def damage(tree, rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    for _ in range(pick([1, 1, 1, 2, 3])):
        places = list(_places(tree))
        holder, key = pick(places)
        if isinstance(key, str) and rng.random() < 0.25:
            namesakes = [other[key] for other, name in places if name == key]
            holder[key] = copy.deepcopy(pick(namesakes))
        else:
            holder[key] = _changed(holder[key], pick)


def _places(node):
    """Each (holder, key) in a tree of lists, dicts and objects. Of long data, only the start."""
    holder = getattr(node, "__dict__", node)
    if isinstance(holder, dict):
        keys = [key for key, value in holder.items() if value is not None and key != "name"]
    elif isinstance(holder, np.ndarray):
        keys = range(min(len(holder), 8))
    else:
        keys = range(len(holder)) if isinstance(holder, list) else ()
    for key in keys:
        yield holder, key
        yield from _places(holder[key])


def _changed(value, pick):
    match value:
        case bool():
            return not value
        case int() | np.integer():
            return pick([int(value) + 1, int(value) - 1, pick(_INTEGERS), pick(_INTEGERS)])
        case float() | np.floating():
            return pick(_FLOATS)
        case str():
            return pick(next((words for words in _VOCABULARIES if value in words), ["", "inf"]))
        case list() | np.ndarray() if len(value):
            place, indices = pick(range(len(value))), list(range(len(value)))
            indices[place : place + 1] = pick([[], [place, place]])
            return [value[i] for i in indices] if isinstance(value, list) else value[indices]
    return None
