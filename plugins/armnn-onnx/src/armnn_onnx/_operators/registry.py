"""Translators, and the macro that calls one once its inputs' shapes are known.

A translator's signature is its operator's: after the `Context` come the inputs, with `None` for
an absent one, and the attributes by name. So an attribute that it does not take is refused, and
one that a later opset made an input needs a single parameter.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import attrs

from armnn.errors import UnsupportedError
from armnn.graph import Tensor
from armnn.network import Macro, Network
from armnn_onnx._operators.context import Context

Translator: TypeAlias = Callable[..., Tensor | Sequence[Tensor]]
_T = TypeVar("_T", bound=Translator)

TRANSLATORS: dict[str, Translator] = {}
PREPARATIONS: dict[str, tuple[Translator, int]] = {}  # With the number of their outputs.
IDIOM_DOMAIN = "idiom"  # Of operators that no file has, and that stand for several that it does.

# They move integers or read only their shape, so a scale that came with them can stay.
_KEEP_SCALES = frozenset({"DequantizeLinear", "Identity", "Shape"})


def translates(*names: str, **bound: Any) -> Callable[[_T], _T]:
    """Register a translator, with `bound` as fixed keyword arguments."""

    def register(translator: _T) -> _T:
        for name in names:
            TRANSLATORS[name] = functools.partial(translator, **bound) if bound else translator
        return translator

    return register


def prepares(name: str, *, outputs: int) -> Callable[[_T], _T]:
    """Register a first step, for a translator that must read a value which this step computes.

    It takes the operator's inputs and attributes. Its outputs go before the translator's inputs.
    """

    def register(translator: _T) -> _T:
        PREPARATIONS[name] = translator, outputs
        return translator

    return register


@attrs.frozen(eq=False)
class Translated(Macro):
    """A node of the file."""

    takes_open_sizes = True

    name: str
    translator: Translator
    given: tuple[bool, ...]  # Which of the operator's inputs the node has.
    attributes: Mapping[str, Any] = attrs.field(factory=dict)
    opset: int = 1
    outputs: int = 1

    @classmethod
    def of(cls, name: str, translator: Translator, inputs: int, outputs: int) -> "Translated":
        return cls(name, translator, (True,) * inputs, outputs=outputs)

    def __attrs_post_init__(self) -> None:
        try:
            _signature(self.translator).bind(None, *self.given, **self.attributes)
        except TypeError as error:
            raise UnsupportedError(f"this form of {self.name} is not supported: {error}") from None

    @property
    def label(self) -> str:
        return self.name

    def expand(self, network: Network, *inputs: Tensor) -> Sequence[Tensor]:
        net = Context(network, self.opset, self.outputs)
        # ONNX computes on the stored integers, where the core would see what they stand for.
        tensors = iter(inputs if self.name in _KEEP_SCALES else map(net.stored, inputs))
        arguments = [next(tensors) if given else None for given in self.given]
        results = self.translator(net, *arguments, **self.attributes)
        results = [results] if isinstance(results, Tensor) else results
        if len(results) < self.outputs:
            raise UnsupportedError(f"only the first {len(results)} of its outputs are supported")
        return results[: self.outputs]


_signature = functools.lru_cache(maxsize=256)(inspect.signature)
