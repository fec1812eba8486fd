"""Lists of tensors, which ONNX calls sequences.

Their lengths and shapes may depend on data, and change in a loop. So a list lives between plans,
like a loop itself, and a plan only passes it on. The simple uses never get here: see `idioms`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

import attrs
import numpy as np
import onnx

from armnn.graph import Array, Limits, Tensor, positive_axis, refuse_if
from armnn.graph.values import Opaque, Value, as_array
from armnn.network import ControlFlow, Network
from armnn.network.control_flow import Runner
from armnn_onnx._reader.control_flow import add_captures

if TYPE_CHECKING:
    from armnn_onnx._reader.graph import Scope


@attrs.frozen(eq=False)
class TensorList(Opaque):
    """The first `length` of `store`. Lists share a store, so that appending copies nothing."""

    description = "a list of tensors"

    store: list[Array]
    length: int
    total_bytes: int

    @classmethod
    def of(cls, items: Sequence[Array]) -> "TensorList":
        return cls(list(items), len(items), sum(item.nbytes for item in items))

    @property
    def items(self) -> list[Array]:
        return self.store[: self.length]

    def position(self, given: Array, *, past_the_end: bool = False) -> int:
        index = int(given.item())
        last = self.length if past_the_end else self.length - 1
        is_valid = -self.length <= index <= last
        refuse_if(not is_valid, f"position {index} is outside a list of {self.length}")
        return index + self.length if index < 0 else index


def _construct(*items: Array, dtype: int = 0) -> TensorList:
    return TensorList.of(items)


def _insert(tensors: TensorList, item: Array, position: Array | None = None) -> TensorList:
    index = tensors.length if position is None else tensors.position(position, past_the_end=True)
    store = tensors.store if index == len(tensors.store) else tensors.items
    store.insert(index, item)
    return TensorList(store, tensors.length + 1, tensors.total_bytes + item.nbytes)


def _erase(tensors: TensorList, position: Array | None = None) -> TensorList:
    items = tensors.items
    erased = items.pop(tensors.position(np.array(-1) if position is None else position))
    return TensorList(items, len(items), tensors.total_bytes - erased.nbytes)


def _at(tensors: TensorList, position: Array) -> Array:
    return tensors.store[tensors.position(position)]


def _length(tensors: TensorList) -> Array:
    return np.array(tensors.length, np.int64)


def _join(tensors: TensorList, *, axis: int, new_axis: int = 0) -> Array:
    refuse_if(not tensors.length, "the list is empty")
    return np.stack(tensors.items, axis) if new_axis else np.concatenate(tensors.items, axis)


def _split(x: Array, split: Array | None = None, *, axis: int = 0, keepdims: int = 1) -> TensorList:
    axis = positive_axis(axis, x.ndim)
    size = x.shape[axis]
    sizes = np.array(1) if split is None else split
    if sizes.ndim:
        refuse_if(sizes.sum() != size or (sizes < 0).any(), f"{sizes} do not add up to {size}")
        ends = sizes.cumsum()
    else:
        refuse_if(sizes < 1, "the parts must not be empty")
        ends = np.arange(0, size, int(sizes)) + sizes
    parts = np.split(x, ends, axis)[:-1]
    if split is None and not keepdims:
        parts = [part.squeeze(axis) for part in parts]
    return TensorList.of([np.array(part, order="C") for part in parts])


@attrs.frozen(eq=False)
class ListOperator(ControlFlow):
    name: str
    compute: Callable[..., Array | TensorList]
    reads_list: bool  # As its first input. All others are tensors.

    @property
    def label(self) -> str:
        return self.name

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return ()

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        lists = 1 if self.reads_list else 0
        arguments: list[Any] = list(values[:lists])
        refuse_if(arguments and not isinstance(arguments[0], TensorList), "it takes a list")
        arguments += [np.asarray(as_array(value)) for value in values[lists:]]
        result = self.compute(*arguments)
        if isinstance(result, TensorList):
            limits.check("tensor_bytes", result.total_bytes, "a list of tensors")
        return [cast("Value", result)]


@attrs.frozen(eq=False)
class ListMap(ControlFlow):
    """A list, *others -> lists. `body` takes each item of each list, and all of any tensor."""

    body: Network
    mapped: int  # Later inputs are what the body takes from around it, lists included.

    @property
    def label(self) -> str:
        return "SequenceMap"

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return (self.body,)

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        given = enumerate(cast("Sequence[Any]", values[: self.mapped]))
        lists = {index: each.items for index, each in given if isinstance(each, TensorList)}
        refuse_if(len(set(map(len, lists.values()))) != 1, "it takes lists of one length")
        results, size = [], 0
        for items in zip(*lists.values(), strict=True):
            chosen = dict(zip(lists, items, strict=True))
            results.append(run(self.body, [chosen.get(i, each) for i, each in enumerate(values)]))
            size += sum(np.asarray(result).nbytes for result in results[-1])
            limits.check("tensor_bytes", size, "a list of tensors")
        columns = ([row[index] for row in results] for index in range(len(self.body.outputs)))
        return [cast("Value", TensorList.of(column)) for column in columns]


def _read(
    label: str,
    compute: Callable[..., Array | TensorList],
    reads_list: bool,
    scope: "Scope",
    name: str,
    outputs: int,
    *inputs: Tensor | None,
    **attributes: Any,
) -> list[Tensor]:
    operator = ListOperator(label, partial(compute, **attributes), reads_list)
    return scope.add(operator, filter(None, inputs), outputs, name)


def _read_map(
    scope: "Scope", name: str, outputs: int, *inputs: Tensor, body: onnx.GraphProto
) -> list[Tensor]:
    network, captured = scope.subgraph(body)
    add_captures(network, name, len(inputs), outputs, captured)
    return scope.add(ListMap(network, len(inputs)), [*inputs, *captured], outputs, name)


_MAKERS: dict[str, Callable[..., Any]] = {
    "SequenceEmpty": _construct,
    "SequenceConstruct": _construct,
    "SplitToSequence": _split,
}
_USERS: dict[str, Callable[..., Any]] = {
    "SequenceInsert": _insert,
    "SequenceErase": _erase,
    "SequenceAt": _at,
    "SequenceLength": _length,
    "ConcatFromSequence": _join,
}
LISTS: dict[str, Callable[..., list[Tensor]]] = {
    **{label: partial(_read, label, compute, False) for label, compute in _MAKERS.items()},
    **{label: partial(_read, label, compute, True) for label, compute in _USERS.items()},
    "SequenceMap": _read_map,
}
