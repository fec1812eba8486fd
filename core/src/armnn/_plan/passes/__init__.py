"""Rewrites that help every backend. Each is one linear sweep, and none reads a large weight.

A "move" is a node that only rearranges elements, such as a reshape or a transpose.

Quantised results keep their bits, except in the QDQ groups that are turned into integer
operators. Float results may change by a rounding, and as docs/numerics.md lists.
"""

from armnn.graph import Evaluator, Graph


def simplify(graph: Graph, evaluator: Evaluator | None) -> Graph:
    """An equivalent graph on the same inputs. Without an evaluator, weights stay as they are."""
    from armnn._plan.passes.pipeline import run_passes  # A stored plan needs none of them.

    return run_passes(graph, evaluator)
