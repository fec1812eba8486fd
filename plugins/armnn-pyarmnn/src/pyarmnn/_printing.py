"""Arm NN's two views into a network: a dot file, and each layer's values."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

import armnn
from armnn.graph import Tensor


def write_dot(
    network: armnn.Network, placement: Sequence[armnn.Placement], path: str | os.PathLike[str]
) -> None:
    """A tensor that no layer makes is an input, and one that none reads is an output."""
    layers: list[str] = []
    edges: list[str] = []
    makers: dict[Tensor, int] = {}

    def add(kind: str, name: str, backend: str, inputs: Sequence[Tensor]) -> int:
        for tensor in inputs:
            if tensor not in makers:
                makers[tensor] = add("Input", tensor.name, backend, ())
        fields = {"LayerName": name, "LayerType": kind, "BackendID": backend}
        lines = "".join(f"{key} : {_escaped(value)}\\l" for key, value in fields.items())
        layers.append(f'{len(layers)} [label="{{{_escaped(kind)}|{lines}}}"];')
        for tensor in inputs:
            shape = ",".join(map(str, tensor.shape))
            edges.append(f"{makers[tensor]} -> {len(layers) - 1} [label=< [{shape}] >];")
        return len(layers) - 1

    for entry in placement:
        inputs = [tensor for tensor in entry.node.inputs if not tensor.is_constant]
        number = add(entry.op, entry.name, entry.backend, inputs)
        makers.update(dict.fromkeys(entry.node.outputs, number))
    read = {tensor for entry in placement for tensor in entry.node.inputs}
    for entry in placement:
        for tensor in entry.node.outputs:
            if tensor not in read or tensor.name in network.outputs:
                add("Output", tensor.name, entry.backend, [tensor])
    body = "".join(f"    {line}\n" for line in ('node [shape="record"];', *layers, *edges))
    try:
        Path(path).write_text(f"digraph Optimized {{\n{body}}}\n", "utf-8", "replace")
    except OSError as error:
        raise armnn.InvalidArgumentError(f"cannot write {path}: {error.strerror}") from error


def print_layers(events: Sequence[armnn.LayerEvent]) -> None:
    """A line of JSON for each output of each layer."""
    for number, event in enumerate(events):
        for slot, array in enumerate(event.outputs):
            layer = {"layerGuid": number, "layerName": event.name, "outputSlot": slot}
            span = {"min": array.min().item(), "max": array.max().item()} if array.size else {}
            print(json.dumps({**layer, "shape": array.shape, **span, "data": array.tolist()}))


def _escaped(text: str) -> str:
    return re.sub(r'[\\"{}|<>]', r"\\\g<0>", re.sub(r"[\x00-\x1f]", " ", text))
