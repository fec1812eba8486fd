"""From nodes to launches, for one device and one set of options."""

from __future__ import annotations

import os
from pathlib import Path

import attrs

from armnn.backend import GraphConfig, cache_folder
from armnn.errors import InvalidArgumentError
from armnn.graph import Graph, Node
from armnn_gpuacc.device import Device
from armnn_gpuacc.fusion.batch_split import split_first_layers
from armnn_gpuacc.fusion.blocks import fuse
from armnn_gpuacc.fusion.half_storage import store_as_half
from armnn_gpuacc.fusion.quantized import fuse_quantized
from armnn_gpuacc.launch import Launch
from armnn_gpuacc.lowering import DeclinedError, variants
from armnn_gpuacc.tuning import Stopwatch, Tuner, TuningFile, TuningLevel


class Compiler:
    def __init__(self, device: Device, config: GraphConfig, level: object, file: object) -> None:
        self._device, info = device, device.info
        self.target = attrs.evolve(device.target, fp16=config.fp16, fast_math=config.fast_math)
        self._tuner = Tuner(
            f"{info.name} x{info.max_compute_units}",
            _tuning_file(file),
            TuningLevel.parse(level),
            Stopwatch(device.context, info, device.programs.build),
        )

    def declines(self, node: Node) -> str:
        """Why no kernel can run the node. Empty if one can."""
        try:
            variants(node, self.target)
        except (DeclinedError, InvalidArgumentError) as reason:
            return str(reason)
        return ""

    def rewrite(self, partition: Graph) -> Graph:
        graph = fuse(fuse_quantized(partition), self.target)
        if self.target.fp16:
            graph = store_as_half(graph)
        if self._device.overlaps_copies:
            graph = split_first_layers(graph, self.target, self._device.alignment)
        self._tuner.tune(variants(node, self.target) for node in graph.nodes)
        return graph

    def launches(self, node: Node) -> tuple[Launch, ...]:
        return self._tuner.launches(variants(node, self.target))


def _tuning_file(path: object) -> TuningFile:
    if path is None:
        return TuningFile(cache_folder() / "gpuacc" / "tuning.json", is_cache=True)
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"GpuAcc's tuning_file is a path, not {path!r}")
    return TuningFile(Path(path).expanduser())
