"""Deriving cases from an operator's attributes."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Any, NamedTuple, Self, TypeAlias

import attrs
import numpy as np

from armnn import ops
from armnn.graph import Operator, Quantization, Tensor
from armnn.testing._case import Case, CaseNetwork
from armnn.testing._cases.single import Fixed, Given, Operand, apply

_CLAMP = (-1.0, 2.0)
# Together with the others, these would make many backends decline the case, or make it an error.
_ONLY_ALONE = ("groups", "rounding", "wraps")


class Numbers(NamedTuple):
    """How a tensor holds its values. The scales are powers of 2, so that results often tie."""

    dtype: str
    quantization: Quantization | None = None

    def given(self, *shape: int | str, within: tuple[float, float] = (-4, 4)) -> Given:
        """An input with real values in this range."""
        if not (scale := self.quantization):
            return Given(shape, self.dtype, within=within)
        limits = np.iinfo(self.dtype)
        stored = np.ceil(np.divide(within, scale.scale)) + scale.zero_point
        low, high = stored.clip(limits.min + 1, limits.max).tolist()
        return Given(shape, self.dtype, scale, (low, high))

    def fixed(self, *shape: int, within: tuple[float, float] = (-1, 1)) -> Fixed:
        return Fixed(*self.given(*shape, within=within))

    def scaled(self, factor: float) -> "Numbers":
        """The same type with steps so many times as large."""
        if not (scale := self.quantization):
            return self
        zero_point = scale.zero_point + 5 if scale.zero_point else 0
        return Numbers(self.dtype, Quantization(scale.scale * factor, zero_point))

    def __str__(self) -> str:
        return f"quantised {self.dtype}" if self.quantization else self.dtype


FLOAT32, INT32 = Numbers("float32"), Numbers("int32")
QUANTIZED = (
    Numbers("int8", Quantization(2**-5, -7)),
    Numbers("uint8", Quantization(2**-5, 121)),
    Numbers("int16", Quantization(2**-13)),
)
REAL = (FLOAT32, *QUANTIZED)
ANY = (*REAL, INT32)

Changes: TypeAlias = Mapping[str, Any]


class Variant(NamedTuple):
    numbers: Numbers
    crossed: Changes  # Attributes that take each of their values with every other change.
    changes: Changes

    def __str__(self) -> str:
        settings = {**self.crossed, **self.changes}
        return ", ".join([str(self.numbers), *(f"{k}={v!s:.60}" for k, v in settings.items())])


@attrs.frozen
class Form:
    """An operator's cases: each attribute changed alone, and all at once.

    Those are crossed with each of `numbers`, and with each value of an enumeration such as
    `rounding`. A flag, an enumeration or a clamp needs no `values`; any other attribute must have.
    """

    note: str
    op: Operator
    operands: Callable[[Any, Numbers], Sequence[Operand]]  # For the changed operator.
    numbers: Sequence[Numbers] = (FLOAT32,)
    values: Mapping[str, Sequence[Any]] = attrs.field(factory=dict)
    output: Callable[[Any, Numbers], Quantization | None] = lambda op, numbers: None

    @property
    def name(self) -> str:
        return ", ".join(filter(None, [self.op.label, self.note]))

    def by_label(self) -> Iterator[Self]:
        """A form for each `kind`, since users know those as different operators."""
        if not hasattr(self.op, "kind"):
            yield self
            return
        for kind in self._values("kind"):
            op = _changed(self.op, {"kind": kind})
            note = self.note if op.label != type(op).__name__ else kind
            yield attrs.evolve(self, note=note, op=op, values={**self.values, "kind": ()})

    def variants(self, numbers: Numbers) -> Iterator[Variant]:
        crossed, varied = {}, {}
        for field in attrs.fields(type(self.op)):  # type: ignore[arg-type]
            name, usual = field.name, getattr(self.op, field.name)
            rounds = numbers.quantization or name in self.values
            if isinstance(usual, ops.Rounding) and not rounds:
                continue
            if isinstance(usual, Enum) and (values := self._values(name)):
                crossed[name] = values
            elif values := self._values(name):
                varied[name] = values
        alone = [{name: value} for name, values in varied.items() for value in values]
        together = {name: values[0] for name, values in varied.items() if name not in _ONLY_ALONE}
        all_changes = [{}, *alone]
        if len(together) > 1:
            all_changes.append(together)
        for combination in itertools.product(*crossed.values()):
            settings = dict(zip(crossed, combination, strict=True))
            for changes in all_changes:
                yield Variant(numbers, settings, changes)

    def case(self, variant: Variant) -> Case:
        op = _changed(self.op, {**variant.crossed, **variant.changes})
        return Case(f"{self.name}, {variant}", partial(self._build, op, variant.numbers))

    def _build(self, op: Operator, numbers: Numbers, network: CaseNetwork) -> Sequence[Tensor]:
        return apply(network, op, self.operands(op, numbers), self.output(op, numbers))

    def _values(self, name: str) -> Sequence[Any]:
        usual = getattr(self.op, name)
        if name in self.values:
            return self.values[name]
        if isinstance(usual, Enum):
            return list(type(usual))
        if isinstance(usual, bool):
            return [not usual]
        assert name == "clamp", f"the form {self.name} needs values for {name}"
        return [_CLAMP]


def twice_as_coarse(op: Any, numbers: Numbers) -> Quantization | None:
    """A form's `output`, for results that span more than the inputs."""
    return numbers.scaled(2).quantization


def most_changed_first(variants: Sequence[Variant]) -> list[Variant]:
    usable = (each for each in variants if each.changes.keys().isdisjoint(_ONLY_ALONE))
    return sorted(usable, key=lambda each: -len(each.changes))


def _changed(op: Any, changes: Changes) -> Operator:
    changed: Operator = attrs.evolve(op, **changes)
    return changed
