"""From nodes to launches, for one device and one set of options."""

from __future__ import annotations

import os
from collections.abc import Collection
from functools import partial
from pathlib import Path

import attrs

from armnn.backend import GraphConfig, cache_folder
from armnn.errors import BackendError, InvalidArgumentError, ReplanError
from armnn.graph import Graph, Node
from armnn_gpuacc.device import Device
from armnn_gpuacc.fusion.batch_split import split_first_layers
from armnn_gpuacc.fusion.blocks import fuse
from armnn_gpuacc.fusion.concatenation import read_parts, write_in_place
from armnn_gpuacc.fusion.first_layer import unfold_rows
from armnn_gpuacc.fusion.half_storage import store_as_half
from armnn_gpuacc.fusion.norms import fuse_norms
from armnn_gpuacc.fusion.quantized import fuse_quantized
from armnn_gpuacc.fusion.stem import fuse_stem
from armnn_gpuacc.launch import Launch, Way
from armnn_gpuacc.lowering import DeclinedError, check, variants
from armnn_gpuacc.tuning import Stopwatch, Tuner, TuningFile, TuningLevel


class Compiler:
    def __init__(self, device: Device, config: GraphConfig, level: object, file: object) -> None:
        self._device, info = device, device.info
        self.target = attrs.evolve(device.target, fp16=config.fp16, fast_math=config.fast_math)
        # Once a kernel has failed to build or fit, each is tried before its node is accepted. To do
        # so from the start would build every layer twice, and one at a time.
        self._tries_each_kernel = False
        self._tuner = Tuner(
            f"{info.name} x{info.max_compute_units}",
            _tuning_file(file),
            TuningLevel.parse(level),
            Stopwatch(device.context, info, device.programs.build),
        )

    @property
    def takes_open_sizes(self) -> bool:
        return not self._tuner.needs_fixed_sizes

    def declines(self, node: Node) -> str:
        """Why no kernel can run the node. Empty if one can."""
        try:
            check(node, self.target)
            if self._tries_each_kernel:
                self._proven_launches(node)
        except (DeclinedError, InvalidArgumentError) as reason:
            return str(reason)
        return ""

    def rewrite(self, partition: Graph) -> Graph:
        graph = unfold_rows(partition, self.target)
        graph = fuse(fuse_quantized(graph), self.target)
        if self.target.fp16:
            graph = store_as_half(graph)
        graph = read_parts(graph)
        if self.target.fp16 and self.target.ptx:
            graph = fuse_norms(graph)
        if self.target.ptx:
            graph = fuse_stem(graph, self.target)
        if self._device.overlaps_copies:
            graph = split_first_layers(graph, self.target, self._device.alignment)
        graph = write_in_place(graph, self.target)
        if self._tries_each_kernel:
            try:
                for node in graph.nodes:
                    self._proven_launches(node)
            except DeclinedError:
                graph = partition
        self._tuner.tune(variants(node, self.target) for node in graph.nodes)
        return graph

    def launches(self, node: Node) -> tuple[Launch, ...]:
        if self._tries_each_kernel:
            return self._proven_launches(node)
        return self._tuner.launches(variants(node, self.target))

    def build(self, launches: Collection[Launch], threads: int) -> None:
        """Build a partition's programs together. If any will not do, have it planned again."""
        programs = self._device.programs
        try:
            programs.build_all((launch.source for launch in launches), threads)
            misfit = programs.misfit(launches)
        except BackendError as error:
            misfit = str(error)
        if misfit:
            self._tries_each_kernel = True
            raise ReplanError(misfit)

    def _proven_launches(self, node: Node) -> tuple[Launch, ...]:
        """Those of the likeliest way that builds and fits, with smaller work-groups if need be."""
        target, reason = self.target, ""
        while target.max_work_group_size:
            choices, has_built = variants(node, target), False
            ways: list[Way] = [partial(self._tuner.launches, choices), *choices.ways.values()]
            for way in ways:
                try:
                    launches = way()
                    reason = self._device.programs.misfit(launches)
                    if not reason:
                        return launches
                    has_built = True
                except BackendError as error:
                    reason = str(error)
            items = target.max_work_group_size // 2 if has_built else 0
            target = attrs.evolve(target, max_work_group_size=items)
        raise DeclinedError(reason)


def _tuning_file(path: object) -> TuningFile:
    if path is None:
        return TuningFile(cache_folder() / "gpuacc" / "tuning.json", is_cache=True)
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"GpuAcc's tuning_file is a path, not {path!r}")
    return TuningFile(Path(path).expanduser())
