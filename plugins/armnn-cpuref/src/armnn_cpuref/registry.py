"""Which NumPy function computes which node."""

import functools
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from armnn.graph import Array, Node, Operator

# Takes the node, then its input arrays, which it must not change. Returns one array or several.
Kernel: TypeAlias = Callable[..., Any]
# Says why a kernel cannot compute the node, or gives None if it can.
Check: TypeAlias = Callable[[Node], str | None]
_K = TypeVar("_K", bound=Kernel)


class Priority(IntEnum):
    """Of the kernels that accept a node, the highest computes it. No two of one priority do."""

    PLAIN = auto()
    THROUGH_FLOATS = auto()
    INTEGER = auto()


class _Registered(NamedTuple):
    priority: Priority
    declines: Check
    function: Kernel


_KERNELS: defaultdict[type[Operator], list[_Registered]] = defaultdict(list)


def never(node: Node) -> None:
    """For kernels that take every valid node."""


def if_quantized(node: Node) -> str | None:
    """For kernels that compute on plain numbers."""
    if any(tensor.quantization for tensor in (*node.inputs, *node.outputs)):
        return f"{node.op.label} has no kernel for quantised {node.inputs[0].dtype}"
    return None


def if_rescaled(node: Node) -> str | None:
    """For kernels that only pick among stored values, which is right if they share one scale."""
    result = node.outputs[0]
    sources = (tensor for tensor in node.inputs if tensor.dtype == result.dtype)
    if any(tensor.quantization not in (None, result.quantization) for tensor in sources):
        return f"{node.op.label} needs its inputs and its output on the same quantisation scale"
    return None


def kernel(
    *operators: type[Operator], declines: Check = if_quantized, priority: Priority = Priority.PLAIN
) -> Callable[[_K], _K]:
    """Register a kernel for the nodes of these operators that it does not decline."""

    def register(function: _K) -> _K:
        for operator in operators:
            _KERNELS[operator].append(_Registered(priority, declines, function))
            _KERNELS[operator].sort(key=lambda each: each.priority, reverse=True)
        return function

    return register


@functools.cache
def _kernels() -> Mapping[type[Operator], Sequence[_Registered]]:
    """Kernels register on import, which waits until the first is asked for."""
    from armnn_cpuref import kernels, quantized  # noqa: F401

    return _KERNELS


def kernel_for(node: Node) -> Callable[..., Sequence[Array]] | None:
    """The function from the node's input arrays to its output arrays, which may be views."""
    candidates = _kernels().get(type(node.op), ())
    function = next((each.function for each in candidates if not each.declines(node)), None)
    if function is None:
        return None

    def compute(*arrays: Array) -> list[Array]:
        with np.errstate(all="ignore"):  # Infinities, NaNs and wrapped integers are results.
            results = function(node, *map(_widened, arrays))
            results = results if isinstance(results, tuple | list) else (results,)
            return [
                np.asarray(result).astype(tensor.dtype, copy=False).reshape(tensor.shape)
                for result, tensor in zip(results, node.outputs, strict=True)
            ]

    return compute


def why_not(node: Node) -> str:
    """Why `kernel_for` gives nothing for this node. Empty if it does give a function."""
    reasons = [each.declines(node) for each in _kernels().get(type(node.op), ())]
    if not reasons:
        return f"{node.op.label} has no kernel"
    return "; ".join(dict.fromkeys(map(str, reasons))) if all(reasons) else ""


def _widened(array: Array) -> Array:
    """Half precision is a way to store numbers, not to compute with them."""
    return array.astype(np.float32) if array.dtype == np.float16 else array
