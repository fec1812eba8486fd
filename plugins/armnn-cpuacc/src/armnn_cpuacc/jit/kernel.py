"""How kernels are declared. Nothing here imports Numba.

A `@kernel` is a Numba function `(variant, parameters, begin, end)` that does units `begin` to
`end` of a layer's work. It holds the loops, branches and address arithmetic.

- `variant` is known at compile time: a frozen attrs instance, or None. Each distinct one is
  compiled once. Its int and bool attributes are constants in the machine code.
- `parameters` is known at run time: a NamedTuple, which the kernel reads from a table of int64.

A `@staged` function is what a kernel calls to use vectors. It is plain Python that runs while
compiling: its loops unroll, and operators on its `Value` arguments emit instructions. The kernel
carries what it returns in registers:

- A scalar is a number there, and a tuple may be unpacked, or indexed if its items are alike.
- A vector or a list can only be passed on. So its size may differ between variants, and Numba's
  work on the kernel still serves them all.

In a kernel, arguments are positional, `min` and `max` take two, and Numba rejects `:=`. Of
Numba's library it has only arithmetic on scalars, NumPy's scalar types, `range` and tuples.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

import attrs

Function = TypeVar("Function", bound=Callable[..., Any])

staged_functions: set[Callable[..., Any]] = set()
subroutines: set[Callable[..., Any]] = set()


def staged(function: Function) -> Function:
    """Let kernels call `function`, which runs while they are compiled."""
    staged_functions.add(function)
    return function


def subroutine(function: Function) -> Function:
    """Let kernels call `function`, which is Numba code like their own and is inlined."""
    subroutines.add(function)
    return function


class Code(NamedTuple):
    """What identifies one piece of machine code on a target."""

    function: Callable[..., None]
    variant: Hashable
    parameters: type


@attrs.frozen(eq=False)
class Range:
    """Like `range`, for open sizes too."""

    start: int
    stop: int

    @property
    def count(self) -> int:
        return self.stop - self.start


@attrs.frozen(eq=False)
class Call:
    """A kernel with its arguments. Its `units` are independent, and threads may share them.

    `cycles` is a rough cost of all the units, which decides how finely they are shared. Work it
    out in integers where a size may be open.
    """

    code: Code
    parameters: tuple[Any, ...]
    units: Range
    cycles: int
    condition: int = 1  # It is made only in runs where this is 1, and not 0.

    def part(self, units: Range) -> Call:
        """Return the same call for some of its units."""
        cycles = self.cycles // self.units.count * units.count
        return Call(self.code, self.parameters, units, cycles, self.condition)

    def only_if(self, condition: int) -> Call:
        """Return the call for one of several variants, among which each run chooses."""
        return attrs.evolve(self, condition=self.condition * condition)


@attrs.frozen
class kernel:
    """Decorates a kernel. Calling the result compiles nothing: it describes a `Call`."""

    function: Callable[..., None]

    def __call__(
        self, variant: Hashable, parameters: tuple[Any, ...], *, units: int, cycles: float
    ) -> Call:
        code = Code(self.function, variant, type(parameters))
        whole_cycles = int(cycles) if isinstance(cycles, float) else cycles
        return Call(code, parameters, Range(0, units), whole_cycles)
