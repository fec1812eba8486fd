"""Copying a network for the shapes that arrive, as far as it can be without running."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from armnn import ops
from armnn._plan.entry import Argument, Dimensions
from armnn._plan.size_folding import MOST_SIZES, SizeFolder
from armnn.errors import ArmnnError, InvalidArgumentError, UnsupportedError
from armnn.graph import Constant, Evaluator, Graph, Limits, Node, Operator, Tensor, refuse_if
from armnn.graph.operator import as_tensors
from armnn.graph.tensor import ValueNeededError
from armnn.network import ControlFlow, Macro, Network
from armnn.network.control_flow import NotInlinableError
from armnn.sizes import open_sizes_in
from armnn.sizes._unknowns import LARGEST_SIZE, Unknowns

_SHAPE_LIKE = 16  # An integer input with no more elements may well be a size or a switch.


class SizesPinnedError(Exception):
    """An operator takes no open sizes. Those that reach it are pinned now, so trace again."""


@attrs.frozen
class Stop:
    """Why a trace ended before the node at `position`."""

    position: int
    pinned: Sequence[Tensor] = ()  # What follows needs their values.
    as_sizes: Sequence[Tensor] = ()  # It needs theirs too, but may leave them open.
    is_control_flow: bool = False  # The node is a branch or a loop that only a run can follow.


class Tracer(Network):
    """Copies a network's nodes, expanding macros and folding constants and sizes.

    Without `unknowns`, every size is fixed.
    """

    def __init__(self, limits: Limits, evaluator: Evaluator, unknowns: Unknowns | None) -> None:
        super().__init__(limits=limits, evaluator=evaluator)
        self.starts: dict[Tensor, Tensor] = {}  # The copies of the arguments.
        self.copies: dict[Tensor, Tensor] = {}
        self.refused: dict[Node, str] = {}
        self._unknowns = unknowns
        self._size_folder = SizeFolder(self)
        self._depth = self._expansions = 0

    def add_argument(self, argument: Argument, value: Any) -> None:
        shape = self._open(value.shape, argument.dimensions(value), 0, LARGEST_SIZE)
        copy = Tensor(shape, value.dtype, argument.tensor.quantization, argument.tensor.name)
        self.limits.check("tensor_bytes", copy.nbytes, repr(copy))
        if isinstance(value, Constant):
            copy = attrs.evolve(copy, constant=value)
        elif argument.contents:
            info = np.iinfo(value.dtype)
            sizes = self._open(value.ravel().tolist(), argument.contents, info.min, info.max)
            copy = ops.Sizes.tensor(self, sizes, value.shape, value.dtype)
        elif copy.is_empty and not copy.is_open:
            copy = attrs.evolve(copy, constant=Constant.of(np.empty(copy.shape, copy.dtype)))
        self.starts[argument.tensor] = self.copies[argument.tensor] = copy

    def trace(self, graph: Graph, start: int) -> Stop:
        lost: set[Tensor] = set()  # What follows from a refused node, and so has no shape.
        for position in range(start, len(graph.nodes)):
            original = graph.nodes[position]
            if not lost.isdisjoint(original.inputs):
                lost.update(original.outputs)
                continue
            node = original.substitute(self.copies)
            if self._unknowns:
                self._unknowns.guards.cause = original
            try:
                self._record(original, self._copy(node))
            except UnsupportedError as error:
                self.refused[original] = str(error)
                if not all(output.is_static for output in original.outputs):
                    lost.update(original.outputs)
            except ValueNeededError as error:
                if not self.refused:
                    return self._stop_for_value(error, original, start, position)
                lost.update(original.outputs)
            except NotInlinableError:
                return Stop(position, is_control_flow=True)
            except ArmnnError:
                if not self.refused:  # After a refusal, shapes are only the file's guesses.
                    raise
                lost.update(original.outputs)
        return Stop(len(graph.nodes))

    def append(self, node: Node) -> tuple[Tensor, ...]:
        folded = self._size_folder.fold(node)
        return super().append(node) if folded is None else (folded,)

    def _open(self, sizes: Sequence[int], dimensions: Dimensions, low: int, high: int) -> list[int]:
        if self._unknowns is None:
            return list(sizes)
        return [
            self._unknowns.size(dimension, size, low, high) if dimension else size
            for size, dimension in zip(sizes, dimensions, strict=True)
        ]

    def _record(self, original: Node, outputs: Sequence[Tensor]) -> None:
        for tensor, copy in zip(original.outputs, outputs, strict=True):
            copy.name = copy.name or tensor.name
            self.copies[tensor] = copy

    def _copy(self, node: Node) -> tuple[Tensor, ...]:
        unwanted = [] if _takes_open_sizes(node.op) else list(open_sizes_in(node.inputs))
        if self._unknowns and unwanted:
            self._unknowns.pin(unwanted)
            raise SizesPinnedError
        if not isinstance(node.op, Macro):
            return super()._copy(node)
        self._expansions += 1
        self.limits.check("nodes", self._expansions, "the network")
        self.limits.check("nesting", self._depth, "the network")
        outer, self._sources = self._sources, node.sources
        self._depth += 1
        try:
            results = as_tensors(node.op.expand(self, *node.inputs))[: len(node.outputs)]
            count = sum(isinstance(result, Tensor) for result in results)
            refuse_if(count < len(node.outputs), f"it has {count} outputs, not {len(node.outputs)}")
        except (ValueNeededError, NotInlinableError, SizesPinnedError):
            raise
        except Exception as error:
            if isinstance(error, ArmnnError) and not isinstance(error, InvalidArgumentError):
                raise
            raise InvalidArgumentError(f"{node}: {str(error) or type(error).__name__}") from error
        finally:
            self._sources = outer
            self._depth -= 1
        return results

    def _stop_for_value(
        self, need: ValueNeededError, original: Node, start: int, position: int
    ) -> Stop:
        """End the trace where the value that `original` needs can be had."""
        producers = {tensor: node for node in self.nodes for tensor in node.outputs}
        ancestors = _ancestors(need.tensor, producers, stop_at=())
        deciders = _originals(ancestors, self.starts, self.starts)
        if need.as_sizes:
            deciders = [tensor for tensor in deciders if not self.starts[tensor].contents]
        if deciders and all(map(_is_shape_like, ancestors)):
            return self._stop(start, deciders, need)  # This beats cutting the network in two.
        if isinstance(original.op, ControlFlow):
            return Stop(position, is_control_flow=True)
        inputs = set(map(self.copies.get, original.inputs))
        ancestors = _ancestors(need.tensor, producers, stop_at=inputs)
        if deciders := _originals(ancestors, original.inputs, self.copies):
            return self._stop(position, deciders, need)
        raise UnsupportedError(f"{original} needs the value of {need.tensor}; install armnn-cpuref")

    def _stop(self, position: int, deciders: Sequence[Tensor], need: ValueNeededError) -> Stop:
        as_sizes = [t for t in deciders if need.as_sizes and _may_be_sizes(self.copies[t])]
        return Stop(position, [t for t in deciders if t not in as_sizes], as_sizes)


def _takes_open_sizes(op: Operator) -> bool:
    return op.takes_open_sizes or type(op).__module__.startswith("armnn.ops.")


def _is_shape_like(tensor: Tensor) -> bool:
    return not tensor.is_open and tensor.size <= _SHAPE_LIKE and tensor.dtype.kind != "f"


def _may_be_sizes(tensor: Tensor) -> bool:
    is_plain = tensor.dtype.kind in "iu" and not tensor.quantization and not tensor.contents
    return is_plain and not tensor.is_open and tensor.size <= MOST_SIZES


def _ancestors(
    tensor: Tensor, producers: Mapping[Tensor, Node], stop_at: Container[Tensor | None]
) -> set[Tensor]:
    """The tensor, and the others that it is computed from, constants aside."""
    ancestors, pending = set(), [tensor]
    while pending:
        tensor = pending.pop()
        if not tensor.is_constant and tensor not in ancestors:
            ancestors.add(tensor)
            if tensor in producers and tensor not in stop_at:
                pending += producers[tensor].inputs
    return ancestors


def _originals(
    ancestors: Container[Tensor], among: Iterable[Tensor], copies: Mapping[Tensor, Tensor]
) -> list[Tensor]:
    """Those of the network's tensors whose copies are among the ancestors."""
    return [tensor for tensor in among if copies.get(tensor) in ancestors]
