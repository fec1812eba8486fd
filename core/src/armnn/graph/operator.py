"""What every operator is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from armnn.errors import InvalidArgumentError
from armnn.graph.tensor import Tensor

if TYPE_CHECKING:
    from armnn.graph.builder import Builder


class Operator(ABC):
    """A computation, with no data of its own. Subclasses are frozen attrs classes."""

    __slots__ = ()

    # If not, its nodes are neither folded into constants nor merged with their like.
    deterministic: ClassVar[bool] = True
    # Whether a plugin's operator or macro may be shown open sizes. If not, it sees integers, and
    # there is a plan for each size of its inputs. The core's own operators all take them.
    takes_open_sizes: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """The name shown to users."""
        return type(self).__name__

    # `*Any, **Any` lets each operator name its inputs.
    @abstractmethod
    def infer(self, *inputs: Any, **_: Any) -> Tensor | Sequence[Tensor]:
        """Check the inputs and return new tensors that describe the outputs.

        Kernels rely on these checks. Sizes may be `UNKNOWN`: refuse only what is known to be wrong.
        """

    def resolve(self, *inputs: Any, **_: Any) -> Self:
        """This operator with shorthands, such as negative axes, spelt out for these inputs."""
        return self

    def decompose(
        self, builder: "Builder", *inputs: Any, **_: Any
    ) -> Tensor | Sequence[Tensor] | None:
        """For a composite, build it from simpler operators, for backends that decline it whole."""
        return None


def refuse_if(wrong: object, problem: str) -> None:
    """The check that shape rules are made of."""
    if wrong:
        raise InvalidArgumentError(problem)


def as_tensors(results: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    return (results,) if isinstance(results, Tensor) else tuple(results)
