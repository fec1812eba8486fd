"""Where a plan starts, and which sizes it leaves open there."""

import weakref
from collections.abc import Hashable, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import attrs
import numpy as np

from armnn.graph import UNKNOWN, Constant, Graph, Shape, Tensor
from armnn.graph.tensor import dimension_name
from armnn.sizes import estimate, is_open
from armnn.sizes._unknowns import Dimension

# What tuning assumes of an open size that nothing else tells of.
_TYPICAL_BATCH, _TYPICAL_LENGTH, _TYPICAL_SIDE = 8, 128, 512

Dimensions = tuple[Dimension | None, ...]  # None for a size that each plan fixes.


class Shaped(Protocol):
    """An array, a device buffer, a constant, or a tensor that stands in for one."""

    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> np.dtype[np.generic]: ...


class Argument(NamedTuple):
    """A tensor of the network whose value a plan is given."""

    tensor: Tensor
    shape: Dimensions | None  # None if not even the rank is known.
    contents: Dimensions | None = None  # If its elements are sizes.
    is_pinned: bool = False  # Whether there is a plan for each of its values.

    @classmethod
    def declared(cls, tensor: Tensor, like: Tensor | None = None) -> Self:
        """Open in the sizes that the network, or else `like`, leaves unknown."""
        like = like or tensor
        if not like.has_rank:
            return cls(tensor, None)
        dimensions = (
            _unknown(tensor, axis, like.rank) if size is UNKNOWN else None
            for axis, size in enumerate(like.shape)
        )
        return cls(tensor, tuple(dimensions))

    @classmethod
    def traced(cls, tensor: Tensor, copy: Tensor) -> Self:
        """Open in the sizes that an earlier plan left open."""
        contents = _left_open(copy.contents) if copy.contents else None
        return cls(tensor, _left_open(copy.shape), contents)

    def as_sizes(self, count: int, name: str) -> Self:
        names = [name] if count == 1 else [f"{name}({index})" for index in range(count)]
        return self._replace(contents=tuple(Dimension(each, _TYPICAL_LENGTH) for each in names))

    def dimensions(self, value: Shaped) -> Dimensions:
        """Which sizes of this value to leave open.

        A batch of one is so common that it has a plan of its own. So has any 1 of an undeclared
        shape, which is most likely there to broadcast.
        """
        rank = len(value.shape)
        if type(value) is Constant:
            return (None,) * rank
        if self.shape is None or len(self.shape) != rank:
            sizes = enumerate(value.shape)
            return tuple(None if s == 1 else _unknown(self.tensor, a, rank) for a, s in sizes)
        is_single = rank > 1 and value.shape[0] == 1
        return (None, *self.shape[1:]) if is_single else self.shape


@attrs.frozen(eq=False, weakref_slot=True)
class Entry:
    """A place in a network: its start, or a node that needs a value which only a run gives."""

    graph: Graph  # The network's own nodes, macros and all.
    position: int
    arguments: tuple[Argument, ...]
    source: str = ""  # The file to blame if the shapes do not fit. If empty, the inputs are.
    variables: int = 0  # How many of the graph's last inputs and outputs are state and its updates.
    # What tells the graph from the model's others in any process, if anything does.
    path: tuple[Hashable, ...] | None = ()
    _later: MutableMapping[Hashable, "Entry"] = attrs.field(factory=weakref.WeakValueDictionary)

    @classmethod
    def start(
        cls,
        graph: Graph,
        like: Sequence[Tensor] = (),
        source: str = "",
        variables: int = 0,
        path: tuple[Hashable, ...] | None = (),
    ) -> Self:
        """A network's start. `like` has its arguments with other shapes than it declares."""
        arguments = tuple(map(Argument.declared, graph.inputs, like or graph.inputs))
        return cls(graph, 0, arguments, source, variables, path)

    def later(self, position: int, arguments: tuple[Argument, ...]) -> "Entry":
        """A place further on. All the plans that end there get the same one."""
        entry = attrs.evolve(self, position=position, arguments=arguments, source="")
        return self._later.setdefault((position, arguments), entry)

    def tensors_before(self, position: int) -> list[Tensor]:
        """The graph's inputs, and then what its first nodes make."""
        nodes = self.graph.nodes[:position] if position else ()  # They may not have been read.
        return [*self.graph.inputs, *(tensor for node in nodes for tensor in node.outputs)]

    def tensor_numbers(self) -> dict[Tensor, int]:
        """The place of each among the `tensors_before` this entry."""
        return {tensor: at for at, tensor in enumerate(self.tensors_before(self.position))}

    def signature(self, values: Sequence[Any]) -> Hashable:
        """All that decides which plan serves these values, and its sizes."""
        signature: list[Hashable] = [self]
        for argument, value in zip(self.arguments, values):  # noqa: B905 - A keyword costs 0.2 us.
            if type(value) is Constant:
                signature.append(value.key)
            elif argument.contents:
                signature.append((value.shape, value.dtype, value.tobytes()))
            else:
                signature.append((value.shape, value.dtype))
        return tuple(signature)

    def kinds(self, values: Sequence[Any]) -> list[Hashable]:
        """The part of the signature that no plan leaves open."""
        return [v.key if type(v) is Constant else (len(v.shape), v.dtype) for v in values]

    def sizes(self, values: Sequence[Any]) -> Iterator[int]:
        """The rest of it: every size of these values, and the elements that are sizes."""
        for argument, value in zip(self.arguments, values, strict=True):
            yield from value.shape
            if argument.contents:
                yield from value.sizes if isinstance(value, Tensor) else value.ravel().tolist()

    def name_of_size(self, values: Sequence[Shaped], index: int) -> str:
        """Which of `sizes` this is, for a message."""
        for argument, value in zip(self.arguments, values, strict=True):
            rank, elements = len(value.shape), len(argument.contents or ())
            if index < rank:
                return f"axis {index} of {argument.tensor.name!r}"
            if index < rank + elements:
                return f"element {index - rank} of {argument.tensor.name!r}"
            index -= rank + elements
        raise IndexError(index)


def _unknown(tensor: Tensor, axis: int, rank: int) -> Dimension:
    name = dimension_name(tensor, axis) or f"{tensor.name or 'tensor'}[{axis}]"
    typical = _TYPICAL_SIDE if rank == 4 else _TYPICAL_LENGTH
    return Dimension(name, typical if axis else _TYPICAL_BATCH)


def _left_open(sizes: Sequence[int]) -> Dimensions:
    return tuple(Dimension(repr(size), estimate(size)) if is_open(size) else None for size in sizes)
