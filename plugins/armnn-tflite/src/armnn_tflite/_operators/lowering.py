"""The registry of operators, and the macro through which a plan calls one."""

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import NamedTuple, TypeAlias, TypeVar

import attrs

from armnn.errors import ArmnnError, InvalidArgumentError, UnsupportedError
from armnn.graph import Tensor, refuse_if
from armnn.network import Macro, Network
from armnn_tflite._operators.context import Context

# Takes a `Context` and the operator's inputs. One that may be omitted has the default `None`.
Function: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
_F = TypeVar("_F", bound=Function)


class Lowering(NamedTuple):
    function: Function
    state: tuple[int, ...]  # The inputs that are variables. Their new values follow the outputs.
    # For a result whose size depends on data: a function that finds it out in a node of its own,
    # and how many int64 tensors it gives. They follow the inputs.
    search: tuple[Function, int] | None


LOWERINGS: dict[str, Lowering] = {}


def lowers(
    *names: str, state: tuple[int, ...] = (), search: tuple[Function, int] | None = None
) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        LOWERINGS.update(dict.fromkeys(names, Lowering(function, state, search)))
        return function

    return register


@attrs.frozen(eq=False)
class TfliteOperator(Macro):
    takes_open_sizes = True

    name: str
    function: Function
    options: SimpleNamespace
    given: tuple[bool, ...]  # For each input in the file, whether it is there or omitted.
    outputs: tuple[Tensor, ...]
    intermediates: tuple[Tensor, ...]

    @property
    def label(self) -> str:
        return self.name

    def expand(self, network: Network, *inputs: Tensor) -> list[Tensor]:
        function, remaining = self.function, iter(inputs)
        net = Context(network, self.name, self.options, self.outputs, self.intermediates)
        arguments = [next(remaining) if given else None for given in self.given]
        try:
            results = function(net, *arguments)
        except ArmnnError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            # Lowerings unpack and index as a valid model allows.
            wanted = ", ".join(list(inspect.signature(function).parameters)[1:])
            raise InvalidArgumentError(f"its inputs ({wanted}) do not fit it: {error}") from error
        results = [results] if isinstance(results, Tensor) else results
        refuse_if(len(results) != len(self.outputs), f"it must have {len(results)} outputs")
        return [_as_declared(net, *pair) for pair in zip(results, self.outputs, strict=True)]


def _as_declared(net: Context, result: Tensor, declared: Tensor) -> Tensor:
    if result.dtype != declared.dtype:
        raise UnsupportedError(f"it gives {result.dtype} for these inputs, not {declared.dtype}")
    # An operator that only moves elements leaves them as they are, whatever scale its output has.
    return net.relabel(result, declared.quantization)
