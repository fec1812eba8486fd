"""Lowering a network with its unknown sizes open.

A trace follows one example of the sizes, and records as guards whatever it assumes of them. So the
graph that it gives is right wherever they hold. Other examples then add graphs for other sizes. A
poor choice of examples can leave a size without a graph, but can never give it a wrong one.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import attrs

from armnn._saved.description import Describer, Json
from armnn._saved.formulas import FormulaWriter
from armnn._saved.lowering import lower
from armnn._saved.macros import SavedGuards
from armnn.errors import InvalidArgumentError, UnsupportedError
from armnn.graph import UNKNOWN, Evaluator, Limits, Tensor
from armnn.graph.tensor import dimension_name
from armnn.network import Network
from armnn.sizes import is_open
from armnn.sizes._unknowns import LARGEST_SIZE, Dimension, Unknowns

# (size, step): a first example gives the unknown sizes the values size, size + step and so on.
# They are unlikely to equal a model's own sizes by chance. The first pair suits every usual stride.
_FIRST_SIZES = ((448, 128), (44, 8), (6, 4), (97, 6))
_OTHER_SIZES = (1, 0, 2, 3, 5, 8, 17, 33, 64, 97, 224, 331, 1025, 65_537)
_FEW_AXES = 8  # With no more unknown sizes than this, each is varied on its own too.
_MOST_CASES, _MOST_TRACES = 16, 64

_Example = tuple[int, ...]  # A value for each unknown size.


class _UnknownSize(NamedTuple):
    """An unknown size of an argument."""

    position: int
    name: str  # Sizes with the same name are mostly equal.
    label: str  # Its symbol's name, which is unique, since even those may differ.


class _Trace(NamedTuple):
    example: _Example
    guards: SavedGuards
    unknowns: Unknowns
    outcome: Network | Exception


class _LimitsOfFixedSizes(Limits):
    """A plan checks the open ones. Here, they would become guards that nobody could raise."""

    def check(self, limit: str, amount: int, subject: str) -> None:
        if not is_open(amount):
            super().check(limit, amount, subject)


class CaseFinder:
    def __init__(self, network: Network, arguments: Sequence[Tensor], evaluator: Evaluator) -> None:
        self._network, self._arguments, self._evaluator = network, arguments, evaluator
        self._limits = _LimitsOfFixedSizes(**attrs.asdict(network.limits))
        self._axes = [
            _UnknownSize(
                position,
                dimension_name(tensor, position) or str(position),
                f"input {number}[{position}]",
            )
            for number, tensor in enumerate(arguments)
            for position, size in enumerate(tensor.shape)
            if size is UNKNOWN
        ]
        self._failures: list[_Trace] = []

    def describe(self, describer: Describer) -> Json:
        """The cases, the most general first, and their graphs, each once."""
        cases, graphs = [], []
        for case in self._cases():
            assert isinstance(case.outcome, Network)
            graph = describer.graph(case.outcome, case.unknowns.guards.symbols)
            if graph not in graphs:
                graphs.append(graph)
            cases.append(_describe_guards(case.unknowns) | {"graph": graphs.index(graph)})
        return {"cases": cases, "graphs": graphs}

    def _cases(self) -> list[_Trace]:
        general = self._general_case()
        cases = [general] if general else []
        # Without a general case, the model takes only a few sizes, which lie near a failure.
        starts = cases or self._failures[:1]
        for start in starts:  # It reaches new cases too: a batch of 1 may have its own exceptions.
            for example in self._neighbours(start, one_by_one=start is starts[0]):
                traces = cases + self._failures
                has_room = len(cases) < _MOST_CASES and len(traces) < _MOST_TRACES
                if not has_room or any(each.guards.hold(example) for each in traces):
                    continue
                trace = self._trace(example)
                if isinstance(trace.outcome, Network):
                    cases.append(trace)
                else:
                    self._failures.append(trace)
        if not any(max(case.example) > 1 for case in cases):
            raise InvalidArgumentError(f"it takes no usual size ({self._failures[0].outcome})")
        return cases

    def _general_case(self) -> _Trace | None:
        """A graph that serves other sizes than its example's too. None if every example fails."""
        narrow = None  # A graph that serves its example alone.
        for example in self._first_examples():
            if narrow is not None and 1 in example:
                continue  # A size of 1 is never varied, so this would hide that it is pinned.
            if any(each.guards.hold(example) for each in self._failures):
                continue
            trace = self._trace(example)
            if isinstance(trace.outcome, UnsupportedError):
                raise trace.outcome
            if not isinstance(trace.outcome, Network):
                self._failures.append(trace)
            elif max(example) > 1 and any(map(trace.guards.hold, _larger_and_smaller(example))):
                return trace
            elif max(example) > 1:
                narrow = trace
        if narrow is None:
            return None
        guards = narrow.unknowns.guards
        causes = (guards.cause_of(core) for core, value in guards.equalities() if value)
        raise InvalidArgumentError(f"{next(causes, 'a node')} is built anew for each size")

    def _first_examples(self) -> Iterator[_Example]:
        """Guesses at how the unknown sizes are related, each of them later with a batch of 1.

        Those of one name are equal, or those on one axis, or all; or one is the sum of two others.
        """
        names = list(dict.fromkeys(axis.name for axis in self._axes))
        examples = []
        for size, step in _FIRST_SIZES:
            by_name = {name: size + step * index for index, name in enumerate(names)}
            examples.append(tuple(by_name[axis.name] for axis in self._axes))
            examples.append(tuple(size + step * axis.position for axis in self._axes))
            examples.append((size,) * len(self._axes))
            for total, first, second in itertools.permutations(names[:_FEW_AXES], 3):
                summed = by_name | {total: by_name[first] + by_name[second]}
                examples.append(tuple(summed[axis.name] for axis in self._axes))
        batch = [index for index, axis in enumerate(self._axes) if axis.position == 0]
        yield from dict.fromkeys([*examples, *(_with(each, batch, 1) for each in examples)])

    def _neighbours(self, trace: _Trace, *, one_by_one: bool) -> Iterator[_Example]:
        """The example with some sizes changed: to common ones, and to each side of its guards."""
        example, indices = trace.example, range(len(self._axes))
        bounds = [bound for _, _, bound in trace.guards.conditions if 0 < bound < _OTHER_SIZES[-1]]
        edges = (bound + step for bound in bounds for step in (-1, 0, 1))
        sizes = dict.fromkeys([*_OTHER_SIZES, *edges])
        names = dict.fromkeys(axis.name for axis in self._axes)
        groups = [[index for index in indices if self._axes[index].name == name] for name in names]
        for value in dict.fromkeys(example):  # Sizes that are equal may have to be.
            groups.append([index for index in indices if example[index] == value])
        groups.append([index for index in indices if self._axes[index].position])
        if one_by_one and len(indices) <= _FEW_AXES:
            groups += ([index] for index in indices)
        return (_with(example, group, size) for size in sizes for group in groups)

    def _trace(self, example: _Example) -> _Trace:
        unknowns, values = Unknowns(), zip(self._axes, example, strict=True)

        def opened(size: int) -> int:
            if size is not UNKNOWN:
                return size
            axis, value = next(values)
            return unknowns.size(Dimension(axis.label, value), value, 0, LARGEST_SIZE)

        arguments = [each.like(tuple(map(opened, each.shape))) for each in self._arguments]
        outcome: Network | Exception
        try:
            outcome = lower(
                self._network, arguments, self._limits, self._evaluator, unknowns.guards
            )
        except Exception as error:  # Mostly, the model cannot take these sizes.
            outcome = error
        guards = SavedGuards.of(_describe_guards(unknowns), len(example))
        return _Trace(example, guards, unknowns, outcome)


def _describe_guards(unknowns: Unknowns) -> Json:
    writer = FormulaWriter(unknowns.guards.symbols)
    guards = [
        [writer.number(each.size), each.relation, each.int64_bound] for each in unknowns.guards
    ]
    return {"formulas": writer.formulas, "guards": guards}


def _with(example: _Example, indices: Sequence[int], size: int) -> _Example:
    return tuple(size if index in indices else old for index, old in enumerate(example))


def _larger_and_smaller(example: _Example) -> Iterator[_Example]:
    """Each changes every size but a batch of 1, and keeps sums or differences as they are."""
    for factor, divisor, offset in ((2, 1, 0), (1, 2, 0), (1, 1, 32)):
        yield tuple(1 if size == 1 else size * factor // divisor + offset for size in example)
