"""Rewrites a partition into the nodes that CpuAcc runs fastest."""

from collections.abc import Callable
from typing import TypeAlias

from armnn.backend import GraphConfig
from armnn.graph import Graph
from armnn_cpuacc.fusion.epilogues import group_elementwise
from armnn_cpuacc.fusion.images import prepare_images
from armnn_cpuacc.fusion.recurrent import fuse_steps
from armnn_cpuacc.fusion.respelling import respell
from armnn_cpuacc.fusion.strips import group_strips

Pass: TypeAlias = Callable[[Graph, GraphConfig], Graph]

_passes: list[Pass] = []


def before_grouping(graph_pass: Pass) -> Pass:
    """Register a pass. Each node that it makes needs a lowering."""
    _passes.append(graph_pass)
    return graph_pass


def fuse(graph: Graph, config: GraphConfig, threads: int) -> Graph:
    graph = fuse_steps(graph, lambda step: fuse(step, config, threads))
    for graph_pass in _passes:
        graph = graph_pass(graph, config)
    return group_strips(group_elementwise(prepare_images(respell(graph))), threads)
