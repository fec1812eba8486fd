"""Which function lowers which nodes, and what fusion and the memory plan may assume of it."""

from __future__ import annotations

import bisect
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import attrs
import numpy as np

from armnn import backend
from armnn.backend import Status
from armnn.graph import Node, Operator, Tensor
from armnn.sizes import is_known_to_be
from armnn_cpuacc.jit.kernel import Call, Range
from armnn_cpuacc.kernels.view import View
from armnn_cpuacc.kernels.window import Window
from armnn_cpuacc.operators import Strips, WithEpilogue, members

if TYPE_CHECKING:
    from armnn_cpuacc.lowering.layer import Layer

Function = TypeVar("Function", bound=Callable[..., Any])

INTEGER = -10  # The priority of an operator's general lowering for quantised tensors.


@attrs.frozen(eq=False)
class Strip:
    """Some rows of an NHWC result. They are all of its rows, or lie in one image."""

    source: View  # The node's first input. Only the rows that are needed may be read.
    result: View
    rows: Range  # Counted image after image.
    ring: int = 0  # If given, source row y lies in row y % ring.
    in_job: bool = False  # Whether other threads make other strips meanwhile.

    @classmethod
    def whole(cls, source: View, result: View) -> Strip:
        return cls(source, result, Range(0, result.shape[0] * result.shape[1]))


Stage: TypeAlias = Callable[[Strip], Sequence[Call]]


@attrs.frozen
class Reading:
    """How a stage reads its source. Without a window, it can only be the first of a line."""

    window: Window | None = None
    takes_ring: bool = False


@attrs.frozen(kw_only=True)
class Lowering:
    lower: Callable[[Layer], Sequence[Call]]
    # Of an operator's lowerings that take a node, the highest gets it. The general one has 0 or
    # `INTEGER`, and those for special cases have more.
    priority: int = 0
    # Why it cannot take a node, or "" if it can.
    declines: Callable[[Node], str] = lambda node: ""
    # If it reads only the first few inputs. The others may then be empty.
    used_inputs: int | None = None
    # Whether its tensors may be empty in some runs. If not, such a run gets a plan of its own.
    takes_empty: bool = False
    # Whether it applies `Layer.epilogue`, so that element-wise nodes may be fused into it.
    finishes: bool = False
    # Whether its tensors may have gaps between their rows (the last axis), all of one size.
    strided: bool = False
    # Whether it also computes in float16, if all its tensors are made so.
    takes_halves: bool = False
    # The inputs that the output may overwrite.
    in_place: Callable[[Node], Sequence[Tensor]] = lambda node: ()
    # For one that can make some rows of an image at a time.
    stage: Callable[[Layer], Stage] | None = None
    reads: Callable[[Node], Reading] = lambda node: Reading()


_lowerings: defaultdict[type[Operator], list[Lowering]] = defaultdict(list)


def lowers(*operators: type[Operator], **traits: Any) -> Callable[[Function], Function]:
    """Register a function from a `Layer` to its calls. `traits` are attributes of `Lowering`."""

    def register(function: Function) -> Function:
        lowering = Lowering(lower=function, **traits)
        for operator in operators:
            rivals = _lowerings[operator]
            if any(rival.priority == lowering.priority for rival in rivals):
                raise ValueError(f"two lowerings of {operator} have priority {lowering.priority}")
            bisect.insort(rivals, lowering, key=lambda each: -each.priority)
        return function

    return register


def lowers_in_strips(*operators: type[Operator], **traits: Any) -> Callable[[Function], Function]:
    """As `lowers`, for a function from a `Layer` with an NHWC result to its `Stage`."""

    def register(function: Function) -> Function:
        def whole(layer: Layer) -> Sequence[Call]:
            source, result = layer.view(layer.inputs[0]), layer.result
            stage: Stage = function(layer)
            return stage(Strip.whole(source, result))

        lowers(*operators, stage=function, **traits)(whole)
        return function

    return register


def replaced_by_fusion(*operators: type[Operator], **traits: Any) -> None:
    """Accept nodes that a pass always turns into others."""

    def unreachable(layer: Layer) -> Sequence[Call]:
        raise AssertionError(f"{layer.node} should have been replaced")

    lowers(*operators, **traits)(unreachable)


def no_kernel(node: Node, what: object) -> str:
    """The reason for declining a node because of `what`, such as a type."""
    return f"it has no {node.op.label} kernel for {what}"


def needs_float32(node: Node) -> str:
    """The `declines` of most float lowerings."""
    other = next((t.dtype for t in (*node.inputs, *node.outputs) if t.dtype != np.float32), None)
    return no_kernel(node, other) if other else ""


def needs_float(node: Node) -> str:
    """The `declines` of those that take halves. Only `fusion.halves` makes such nodes."""
    is_half = all(tensor.dtype == np.float16 for tensor in (*node.inputs, *node.outputs))
    return "" if is_half else needs_float32(node)


def needs_same_scale(node: Node) -> str:
    same = all(tensor.quantization == node.output.quantization for tensor in node.inputs)
    return "" if same else f"its {node.op.label} kernel does not change the scale"


def validate(node: Node) -> Status:
    reasons: dict[int, str] = {}
    for lowering in _lowerings.get(type(node.op), ()):
        reasons[lowering.priority] = lowering.declines(node)
        if not reasons[lowering.priority]:
            return Status("it takes no empty tensors" if _meets_empty(lowering, node) else "")
    if not reasons:
        return Status(f"it has no {node.op.label} kernel")
    # The general lowering for the node's kind of tensors knows best what is wrong.
    general = INTEGER if any(tensor.quantization for tensor in node.inputs) else 0
    return Status(reasons.get(general, reasons[min(reasons)]))


def _meets_empty(lowering: Lowering, node: Node) -> bool:
    """If not, a guard now tells the lowering that each open size is at least 1."""
    used = (*node.inputs[: lowering.used_inputs], *node.outputs)
    return not lowering.takes_empty and any(size == 0 for each in used for size in each.shape)


def lowering_of(node: Node) -> Lowering:
    """Return the lowering of a node that was accepted, or that fusion made."""
    if isinstance(node.op, WithEpilogue):
        node = node.op.nodes[0]
    return next(each for each in _lowerings[type(node.op)] if not each.declines(node))


def accepts_view(node: Node, tensor: Tensor, view: backend.View) -> bool:
    if view.is_dense:
        return True
    *outer, (_, step) = zip(view.shape, view.strides, strict=True)
    axes = [axis for axis in outer if not is_known_to_be(axis[0], 1)]
    gaps = (
        not is_known_to_be(stride, size * inner)
        for (_, stride), (size, inner) in itertools.pairwise(axes)
    )
    if not is_known_to_be(step, 1) or any(gaps):
        return False
    users = members(node) if isinstance(node.op, Strips) else [node]
    return all(lowering_of(u).strided for u in users if tensor in (*u.inputs, *u.outputs))
