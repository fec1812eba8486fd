"""The cases. Sizes are odd, so that they fit no vector or tile."""

from armnn.testing._cases import blocks, elements, graphs, layers, moves, quantized, trees

CASES = (
    *layers.cases(),
    *elements.cases(),
    *moves.cases(),
    *quantized.cases(),
    *blocks.cases(),
    *trees.cases(),
    *graphs.cases(),
)
