"""Specialising a network for the shapes that arrive, as far as it can be without running."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Protocol

import attrs
import numpy as np

from armnn._plan.outline import Outline
from armnn.errors import ArmnnError, InvalidArgumentError, UnsupportedError
from armnn.graph import Constant, Evaluator, Limits, Node, Shape, Tensor, refuse_if
from armnn.graph.operator import as_tensors
from armnn.graph.tensor import ValueNeededError
from armnn.network import ControlFlow, Macro, Network
from armnn.network.control_flow import NotInlinableError

_SHAPE_LIKE = 16  # An integer input with no more elements may well be a size or a switch.


class Shaped(Protocol):
    @property
    def shape(self) -> Shape: ...

    @property
    def dtype(self) -> np.dtype[np.generic]: ...


@attrs.frozen
class Ending:
    """Why a trace stopped before the node at `position`."""

    position: int
    pinned: Sequence[Tensor] = ()  # Their values decide what comes next.
    driven: bool = False  # The node is control flow that only a run can follow.


class Tracer(Network):
    """Copies a network's nodes with static shapes, expanding macros and folding constants."""

    def __init__(
        self, values: Mapping[Tensor, Shaped], limits: Limits, evaluator: Evaluator
    ) -> None:
        super().__init__(limits=limits, evaluator=evaluator)
        self.starts = {tensor: self._stand_in(tensor, value) for tensor, value in values.items()}
        self.copies = dict(self.starts)
        self.refused: dict[Node, str] = {}
        self._depth = self._expansions = 0

    def trace(self, outline: Outline, start: int) -> Ending:
        lost: set[Tensor] = set()  # What follows from a refused node, and so has no shape.
        for position in range(start, len(outline.nodes)):
            original = outline.nodes[position]
            if not lost.isdisjoint(original.inputs):
                lost.update(original.outputs)
                continue
            node = original.substitute(self.copies)
            try:
                self._record(original, self._copy(node))
            except UnsupportedError as error:
                self.refused[original] = str(error)
                if not all(output.is_static for output in original.outputs):
                    lost.update(original.outputs)
            except ValueNeededError as error:
                if not self.refused:
                    return self._await(error.tensor, original, start, position)
                lost.update(original.outputs)
            except NotInlinableError:
                return Ending(position, driven=True)
            except ArmnnError:
                if not self.refused:  # After a refusal, shapes are only the file's guesses.
                    raise
                lost.update(original.outputs)
        return Ending(len(outline.nodes))

    def _stand_in(self, tensor: Tensor, value: Shaped) -> Tensor:
        copy = Tensor(value.shape, value.dtype, tensor.quantization, tensor.name)
        self.limits.check("tensor_bytes", copy.nbytes, repr(copy))
        if isinstance(value, Constant):
            return attrs.evolve(copy, constant=value)
        if not copy.size:
            return attrs.evolve(copy, constant=Constant.of(np.empty(copy.shape, copy.dtype)))
        return copy

    def _record(self, original: Node, outputs: Sequence[Tensor]) -> None:
        for tensor, copy in zip(original.outputs, outputs, strict=True):
            copy.name = copy.name or tensor.name
            self.copies[tensor] = copy

    def _copy(self, node: Node) -> tuple[Tensor, ...]:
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
        except (ValueNeededError, NotInlinableError):
            raise
        except Exception as error:
            if isinstance(error, ArmnnError) and not isinstance(error, InvalidArgumentError):
                raise
            raise InvalidArgumentError(f"{node}: {str(error) or type(error).__name__}") from error
        finally:
            self._sources = outer
            self._depth -= 1
        return results

    def _await(self, needed: Tensor, original: Node, start: int, position: int) -> Ending:
        """End the trace where the value of `needed` can be had."""
        producers = {tensor: node for node in self.nodes for tensor in node.outputs}
        history = _history(needed, producers, stop_at=())
        deciders = _originals(history, self.starts, self.starts)
        if deciders and all(t.size <= _SHAPE_LIKE and t.dtype.kind != "f" for t in history):
            return Ending(start, deciders)  # One plan for each value beats two plans in a row.
        if isinstance(original.op, ControlFlow):
            return Ending(position, driven=True)
        history = _history(needed, producers, stop_at=set(map(self.copies.get, original.inputs)))
        if deciders := _originals(history, original.inputs, self.copies):
            return Ending(position, deciders)
        raise UnsupportedError(f"{original} needs the value of {needed}; install armnn-cpuref")


def _history(
    tensor: Tensor, producers: Mapping[Tensor, Node], stop_at: Container[Tensor | None]
) -> set[Tensor]:
    """The tensor, and the others that it is computed from, constants aside."""
    history, pending = set(), [tensor]
    while pending:
        tensor = pending.pop()
        if not tensor.is_constant and tensor not in history:
            history.add(tensor)
            if tensor in producers and tensor not in stop_at:
                pending += producers[tensor].inputs
    return history


def _originals(
    history: Container[Tensor], among: Iterable[Tensor], copies: Mapping[Tensor, Tensor]
) -> list[Tensor]:
    return [tensor for tensor in among if copies.get(tensor) in history]
