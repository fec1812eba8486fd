"""CpuAcc's passes, in order. Each node that one makes needs a lowering."""

from armnn.backend import GraphConfig
from armnn.graph import Graph
from armnn_cpuacc.blocks.fusion import allow_rounding, keep_halves
from armnn_cpuacc.fusion.epilogues import group_elementwise
from armnn_cpuacc.fusion.halves import compute_in_halves
from armnn_cpuacc.fusion.images import prepare_images
from armnn_cpuacc.fusion.indexing import fuse_indexing
from armnn_cpuacc.fusion.recurrent import fuse_steps
from armnn_cpuacc.fusion.resampling import fuse_resampling
from armnn_cpuacc.fusion.respelling import respell
from armnn_cpuacc.fusion.strips import group_strips
from armnn_cpuacc.integer.fusion.dynamic import use_integers
from armnn_cpuacc.integer.fusion.products import respell_products
from armnn_cpuacc.integer.fusion.sums import respell_sums
from armnn_cpuacc.integer.fusion.tables import tabulate


def fuse(graph: Graph, config: GraphConfig, threads: int, *, halves: bool = False) -> Graph:
    graph = fuse_steps(graph, lambda step: fuse(step, config, threads))
    graph = use_integers(graph)
    graph = respell_products(graph)
    graph = respell_sums(graph)
    graph = tabulate(graph)
    graph = allow_rounding(graph, config)
    graph = keep_halves(graph)
    graph = fuse_resampling(graph)
    graph = fuse_indexing(graph)
    graph = respell(graph)
    graph = prepare_images(graph)
    if halves:
        graph = compute_in_halves(graph)
    graph = group_elementwise(graph)
    return group_strips(graph, threads)
