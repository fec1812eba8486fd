"""A language model's folder as one string of bytes, so that it can be damaged like a model's file.

The bytes hold its JSON files and the header of its weights. The weights themselves are made anew.
"""

import functools
import json
import struct
import tempfile
from pathlib import Path

from safetensors.numpy import save

from armnn_generate import Generator
from support.language_models import configuration, random_weights, write_json, write_model
from support.tree_mutation import damage

FOLDER_SIGNATURE = b"language model\n"
_WEIGHTS = "model.safetensors"


def packed_folder(architecture, bits=None):
    with tempfile.TemporaryDirectory() as name:
        folder = write_model(Path(name), configuration(architecture))
        files = {path.name: json.loads(path.read_bytes()) for path in sorted(folder.iterdir())}
    files[_WEIGHTS], _ = _weights(architecture)
    return FOLDER_SIGNATURE + json.dumps([architecture, bits, files]).encode()


class FolderMutator:
    def __init__(self, content):
        self._content = content

    def mutate(self, rng):
        architecture, bits, files = _unpacked(self._content)
        damage(files[rng.choice(["config.json", "config.json", *files])], rng)
        return FOLDER_SIGNATURE + json.dumps([architecture, bits, files]).encode()


def reply_from(content, backends, limits):
    architecture, bits, files = _unpacked(content)
    header = json.dumps(files.pop(_WEIGHTS)).encode()
    _, values = _weights(architecture)
    with tempfile.TemporaryDirectory() as name:
        Path(name, _WEIGHTS).write_bytes(struct.pack("<Q", len(header)) + header + values)
        for file, settings in files.items():
            write_json(Path(name, file), settings)
        with Generator(name, backends, threads=1, bits=bits, limits=limits) as generator:
            return "".join(generator.text("Hi", max_tokens=3, temperature=0.7, seed=0))


def _unpacked(content):
    return json.loads(content.removeprefix(FOLDER_SIGNATURE))


@functools.cache
def _weights(architecture):
    content = save(random_weights(configuration(architecture)))
    end = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:end]), content[end:]
