"""Operators that run other networks. The core drives them; no backend sees one."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from armnn.errors import InvalidArgumentError
from armnn.graph import Array, Limits, Tensor
from armnn.graph.values import Value, as_array
from armnn.network.macro import Macro
from armnn.network.network import Network

Runner: TypeAlias = Callable[[Network, Sequence[Value]], list[Array]]


class NotInlinableError(Exception):
    """A control-flow node must be driven at run time."""


class ControlFlow(Macro):
    """Expands in place where constants decide it, and is driven between two plans otherwise.

    A subgraph sees only its own inputs: pass it whatever it needs from outside.
    """

    __slots__ = ()
    takes_open_sizes = True

    @property
    @abstractmethod
    def subgraphs(self) -> tuple[Network, ...]: ...

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        raise NotInlinableError

    @abstractmethod
    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        """Compute the outputs from the inputs' values, running subgraphs through `run`."""


@attrs.frozen(eq=False)
class Call(ControlFlow):
    """*arguments -> the outputs of `function`."""

    function: Network

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return (self.function,)

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        return network.inline(self.function, *inputs)

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        return run(self.function, values)


@attrs.frozen(eq=False)
class If(ControlFlow):
    """condition, *arguments -> the outputs of one branch. Both take all the arguments."""

    then_branch: Network
    else_branch: Network

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return self.then_branch, self.else_branch

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        return network.inline(self._branch(inputs[0].value), *inputs[1:])

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        return run(self._branch(values[0]), values[1:])

    def _branch(self, condition: Value) -> Network:
        return self.then_branch if _scalar(condition) else self.else_branch


@attrs.frozen(eq=False)
class While(ControlFlow):
    """*values -> the values after `body` has mapped them for as long as `condition` holds."""

    condition: Network
    body: Network

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return self.condition, self.body

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        pairs = zip(self.body.arguments, self.body.results, strict=True)
        fixed = [argument is result for argument, result in pairs]
        values = [old if same else as_array(old) for old, same in zip(values, fixed, strict=True)]
        trips = 0
        while _scalar(run(self.condition, values)[0]):
            trips += 1
            limits.check("loop_trips", trips, "a while loop")
            results = zip(values, run(self.body, values), fixed, strict=True)
            values = [old if same else new for old, new, same in results]
        return values


@attrs.frozen(eq=False)
class Loop(ControlFlow):
    """most trips, go on, *carried, *fixed -> *carried, *collected.

    The body maps (trip, go on, *carried, *fixed) to (go on, *carried, *collected). What it
    collects is stacked along a new first axis.
    """

    body: Network
    carried: int

    @property
    def subgraphs(self) -> tuple[Network, ...]:
        return (self.body,)

    def drive(self, run: Runner, limits: Limits, values: Sequence[Value]) -> Sequence[Value]:
        most_trips, fixed = _scalar(values[0]), values[2 + self.carried :]
        go_on, *carried = map(as_array, values[1 : 2 + self.carried])
        collected = self.body.results[1 + self.carried :]
        trips: list[list[Array]] = []
        while len(trips) < most_trips and _scalar(go_on):
            limits.check("loop_trips", len(trips) + 1, "a loop")
            go_on, *results = run(self.body, [np.array(len(trips)), go_on, *carried, *fixed])
            carried = results[: self.carried]
            trips.append(results[self.carried :])
            size = len(trips) * sum(np.asarray(array).nbytes for array in trips[-1])
            limits.check("tensor_bytes", size, "what a loop collects")
        stacks = (
            _stack([trip[index] for trip in trips], declared)
            for index, declared in enumerate(collected)
        )
        return [*carried, *stacks]


def _scalar(value: Value) -> int:
    array = as_array(value)
    if array.size != 1:
        raise InvalidArgumentError(f"expected a single condition or count, got shape {array.shape}")
    return int(array.item()) if array.dtype.kind != "f" else int(array.item() != 0)


def _stack(arrays: list[Array], declared: Tensor) -> Array:
    if not arrays:
        return np.empty((0, *(max(int(size), 0) for size in declared.shape)), declared.dtype)
    if len({array.shape for array in arrays}) > 1:
        raise InvalidArgumentError("what a loop collects must have the same shape in every trip")
    return np.stack(arrays)
