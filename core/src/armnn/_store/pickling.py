"""A loaded plan as bytes, and back. Pickle is safe here: the cache is trusted with native code."""

import io
import math
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

from armnn._plan.assumptions import Assumptions
from armnn._plan.backends import Backends
from armnn._plan.entry import Argument, Entry
from armnn._plan.plan import Plan
from armnn._plan.precompiled import WeightsReader
from armnn._plan.storage import Storage
from armnn.backend import HOST
from armnn.graph import Array, Constant, Graph, Node, Tensor
from armnn.sizes._guards import Guards

_NO_NODE = -1
_MOST_BYTES = 16 * 2**20  # Unlike packed weights, the constants in a pickle would be held twice.


class _Parts(NamedTuple):
    """What a run needs of a plan. The network's own tensors and nodes are given by number."""

    guards: Guards
    why_fixed: str
    arguments: tuple[Tensor, ...]
    graph: Graph
    storage: Storage
    results: Sequence[Tensor]
    # If the plan stops before the network's end:
    handed_on: Sequence[int] = ()  # What each result is a copy of.
    next_position: int = 0
    next_arguments: Sequence[tuple[Any, ...]] | None = None
    has_control_flow: bool = False


def dump(plan: Plan, nodes: Sequence[Node], values: Sequence[Any]) -> memoryview:
    """Raises `PicklingError` if it is too large."""
    parts = _Parts(
        plan.assumptions.guards,
        plan.assumptions.why_fixed,
        plan.arguments,
        Graph(tuple(nodes), plan.graph.inputs, plan.graph.outputs),
        _storage_for(nodes, plan.storage),
        [copy for _, copy in plan.results],
    )
    if plan.next:
        numbers = plan.next.tensor_numbers()
        parts = parts._replace(
            handed_on=[numbers[tensor] for tensor, _ in plan.results],
            next_position=plan.next.position,
            next_arguments=[(numbers[tensor], *rest) for tensor, *rest in plan.next.arguments],
            has_control_flow=plan.control_flow is not None,
        )
    stream = io.BytesIO()
    _Pickler(stream, nodes, values).dump(parts)
    _check_size(stream.tell())
    return stream.getbuffer()


def load(
    data: bytearray, entry: Entry, values: Sequence[Any], backends: Backends, read: WeightsReader
) -> Plan:
    """`values` are of the kinds that the plan was made for."""
    parts: _Parts = _Unpickler(io.BytesIO(data), values).load()
    graph, storage = parts.graph, parts.storage
    originals, control_flow, following = parts.results, None, None
    if parts.next_arguments is not None:
        position = parts.next_position
        tensors = entry.tensors_before(position)
        originals = [tensors[number] for number in parts.handed_on]
        arguments = (Argument(tensors[number], *rest) for number, *rest in parts.next_arguments)
        following = entry.later(position, tuple(arguments))
        control_flow = entry.graph.nodes[position - 1] if parts.has_control_flow else None
    return Plan(
        entry,
        Assumptions(entry, values, parts.arguments, parts.guards, backends, (), parts.why_fixed),
        parts.arguments,
        graph,
        dict.fromkeys((*graph.inputs, *graph.outputs, *storage.lifetimes, *storage.aliases), HOST),
        storage,
        placements=(),
        results=tuple(zip(originals, parts.results, strict=True)),
        control_flow=control_flow,
        next=following,
        read_weights=read,
    )


def _check_size(size: int) -> None:
    if size > _MOST_BYTES:
        raise pickle.PicklingError("the plan holds too many constants")


def _storage_for(nodes: Sequence[Node], storage: Storage) -> Storage:
    """Without the aliases that only precompiled nodes used, as those go by the roots."""
    used = {tensor for node in nodes for tensor in (*node.inputs, *node.outputs)}
    for tensor, alias in reversed(list(storage.aliases.items())):
        if tensor in used:
            used.add(alias.parent)
    aliases = {tensor: alias for tensor, alias in storage.aliases.items() if tensor in used}
    return storage._replace(aliases=aliases)


class _Pickler(pickle.Pickler):
    """Leaves out the constants that are arguments, and the nodes that tensors were folded from."""

    def __init__(self, stream: io.BytesIO, nodes: Sequence[Node], values: Sequence[Any]) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self._nodes = set(nodes)
        self._constant_bytes = 0
        self._places = {each: at for at, each in enumerate(values) if type(each) is Constant}

    def persistent_id(self, item: object) -> int | None:
        if type(item) is Constant:
            return self._places.get(item)
        return _NO_NODE if type(item) is Node and item not in self._nodes else None

    def reducer_override(self, item: object) -> Any:
        """A later plan is found by the keys of the constants that it is handed."""
        if type(item) is not Constant:
            return NotImplemented
        self._constant_bytes += math.prod(item.shape) * item.dtype.itemsize
        _check_size(self._constant_bytes)  # Before it is read: it may be gigabytes.
        return _constant, (item.read(), item.key)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, values: Sequence[Any]) -> None:
        super().__init__(stream)
        self._values = values

    def persistent_load(self, place: int) -> Any:
        return None if place == _NO_NODE else self._values[place]


def _constant(array: Array, key: str) -> Constant:
    return Constant(array.shape, array.dtype, lambda: array, key)
