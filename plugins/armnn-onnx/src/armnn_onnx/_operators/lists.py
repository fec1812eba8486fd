"""Lists whose items the graph itself shows, and optional values. Both stay inside a plan."""

from typing import Any

import numpy as np

from armnn.graph import Tensor, refuse_if
from armnn.network import integer
from armnn_onnx._operators.context import Context
from armnn_onnx._operators.layout import concat
from armnn_onnx._operators.registry import translates

# An optional that has no element is an empty tensor of this shape, which no model has a use for.
_ABSENT = (0,) * 9


@translates("idiom::ItemAt")
def item_at(net: Context, position: Tensor, *items: Tensor) -> Tensor:
    index = integer(position)
    is_valid = -len(items) <= index < len(items)
    refuse_if(not is_valid, f"position {index} is outside a list of {len(items)}")
    return items[index]


@translates("idiom::Join")
def join(net: Context, *items: Tensor, axis: int, new_axis: int = 0) -> Tensor:
    return net.stack(items, axis) if new_axis else concat(net, *items, axis=axis)


@translates("Optional")
def optional(net: Context, x: Tensor | None = None, *, type: Any = None) -> Tensor:
    return x or net.constant(np.empty(_ABSENT, bool))


@translates("OptionalHasElement")
def has_element(net: Context, x: Tensor | None = None) -> Tensor:
    return net.constant(_is_present(x))


@translates("OptionalGetElement")
def element(net: Context, x: Tensor) -> Tensor:
    refuse_if(not _is_present(x), "the optional has no element")
    return x


def _is_present(x: Tensor | None) -> bool:
    return x is not None and x.shape != _ABSENT
