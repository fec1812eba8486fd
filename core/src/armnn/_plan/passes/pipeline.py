"""The passes, in order."""

from armnn import ops
from armnn._plan.passes import arithmetic, folding, layout, redundancy
from armnn._plan.passes.activations import recognize_activation
from armnn._plan.passes.attention import recognize_attention, simplify_attention
from armnn._plan.passes.blocks import keep_blocks_packed
from armnn._plan.passes.halves import Float16Widener
from armnn._plan.passes.normalization import recognize_layer_norm, recognize_rms_norm
from armnn._plan.passes.qdq import fuse_qdq_group
from armnn._plan.passes.rotary import recognize_rotary
from armnn._plan.passes.softmax import recognize_softmax
from armnn.graph import Evaluator, Graph, Rule, rewrite


def run_passes(graph: Graph, evaluator: Evaluator | None) -> Graph:
    def sweep(*rules: Rule) -> None:
        nonlocal graph
        graph = rewrite(graph, *rules, evaluator=evaluator)

    def tidy(*rules: Rule) -> None:
        """A sweep that also removes redundant nodes."""
        sweep(
            redundancy.drop_identity,
            redundancy.join_moves,
            *rules,
            redundancy.CommonSubexpressions(),
        )

    sweep(Float16Widener(), arithmetic.drop_broadcast)
    tidy(arithmetic.simplify_arithmetic, redundancy.keep_reduced_axes, keep_blocks_packed)
    sweep(recognize_activation, recognize_layer_norm, recognize_softmax, recognize_rotary)
    graph = layout.sink_transposes(graph, evaluator)
    # Some normalisations are over the last axis only now.
    tidy(layout.transpose_as_reshape, recognize_layer_norm)
    sweep(recognize_rms_norm)  # After layer normalisation, which contains one.
    if any(isinstance(node.op, ops.MatMul) for node in graph.nodes):
        sweep(recognize_attention)
        graph = layout.sink_transposes(graph, evaluator)
        tidy(layout.transpose_as_reshape)
    moves = redundancy.join_moves, layout.transpose_before_unsqueeze, layout.sink_reshape
    sweep(*moves, simplify_attention)
    if evaluator:
        sweep(folding.matmul_as_layer, folding.fold_scale_or_shift, folding.fold_clamp)
        sweep(fuse_qdq_group)
    tidy(folding.fold_pad)
    return graph
