"""A float16 model is computed in float32, which is more exact and which every backend has."""

import numpy as np

from armnn import ops
from armnn._plan.passes.matching import is_standard
from armnn.graph import Node, Rewriter, Tensor


class Float16Widener:
    """A result is rounded to float16 only where it leaves the graph, or where the model casts."""

    def __init__(self) -> None:
        self._wide: dict[Tensor, Tensor] = {}

    def __call__(self, node: Node, rewriter: Rewriter) -> list[Tensor] | None:
        if not is_standard(node) or not any(map(_is_half, node.inputs)):
            return None
        if isinstance(node.op, ops.Bitcast):
            return None
        inputs = [self._widened(x, rewriter) if _is_half(x) else x for x in node.inputs]
        results = list(rewriter.apply_many(node.op, *inputs))
        for index, (result, original) in enumerate(zip(results, node.outputs, strict=True)):
            if result.dtype != original.dtype:
                results[index] = rewriter.apply(ops.Cast(original.dtype), result)
                self._wide[results[index]] = result
        return results

    def _widened(self, x: Tensor, rewriter: Rewriter) -> Tensor:
        if x not in self._wide:
            self._wide[x] = rewriter.apply(ops.Cast(np.float32), x)
        return self._wide[x]


def _is_half(x: Tensor) -> bool:
    return bool(x.dtype == np.float16)
