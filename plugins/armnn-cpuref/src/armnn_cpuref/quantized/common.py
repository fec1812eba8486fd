"""What the quantised kernels share. Their constants are worked out once for each node."""

from collections.abc import Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from armnn.errors import ArmnnError
from armnn.fixed_point import quantization_of
from armnn.graph import Array, Node, Operator, Tensor
from armnn_cpuref.registry import Kernel, Priority, kernel

_K = TypeVar("_K", bound=Kernel)


def quantized_kernel(
    *operators: type[Operator],
    constants: Callable[[Node], Any],
    priority: Priority = Priority.INTEGER,
) -> Callable[[_K], _K]:
    """Register `function(node, constants(node), *arrays)` for nodes with a quantised input.

    `constants` gives None for a node that this kernel does not define. Its result must not refer
    to the node, which would then live for ever.
    """
    known: WeakKeyDictionary[Node, Any] = WeakKeyDictionary()

    def declines(node: Node) -> str | None:
        if node not in known and node.inputs[0].quantization:
            try:
                with np.errstate(all="ignore"):
                    known[node] = constants(node)
            except ArmnnError as error:
                return str(error)
        if known.get(node) is None:
            return f"{node.op.label} has no kernel for quantised {node.inputs[0].dtype}"
        return None

    def register(function: _K) -> _K:
        def with_constants(node: Node, *arrays: Array) -> Any:
            return function(node, known[node], *arrays)

        kernel(*operators, declines=declines, priority=priority)(with_constants)
        return function

    return register


def centred(tensor: Tensor, x: Array, dtype: DTypeLike = np.int64) -> Array:
    """The stored integers less their zero point."""
    _, zero_points = quantization_of(tensor).arrays(x.ndim)
    return np.asarray(np.subtract(x, zero_points, dtype=dtype, casting="unsafe"))


def shares_one_scale(node: Node) -> bool:
    return all(tensor.quantization == node.output.quantization for tensor in node.inputs)
