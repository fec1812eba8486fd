"""What a backend implements to turn a model into a library, and what it is given for that."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from armnn.backend.handle import TensorHandle
from armnn.backend.interface import Function, IDeviceBackend
from armnn.backend.plan_context import PlanContext
from armnn.graph import Constant, Tensor, TensorInfo
from armnn.sizes import Binding


class LibraryPort(NamedTuple):
    """An input or an output. `ranges` has the sizes that each dimension may have."""

    name: str
    info: TensorInfo
    ranges: Sequence[range]


class Exclusion(NamedTuple):
    """A guard: its plan serves no run in which `size` is from `low` to `high`."""

    size: int
    low: int
    high: int


class LibraryPlan(NamedTuple):
    """A plan with its memory laid out. A dimension's number counts through all the inputs."""

    linked: Any  # What `link_ahead` returned.
    sizes: Binding
    sources: Sequence[int]  # For each symbol, the dimension that gives its value.
    exclusions: Sequence[Exclusion]
    arguments: Sequence[Tensor]  # The inputs, and then the variables.
    results: Sequence[Tensor]  # The outputs, and then the variables' next values.
    handles: Mapping[Tensor, TensorHandle]  # An unused argument or a known result has none.
    offsets: Mapping[TensorHandle, int]  # In the arena. Any other handle holds weights.
    arena_bytes: int


class Library(NamedTuple):
    """`plans` are by thread count. The first whose shapes and guards fit a run serves it."""

    name: str
    inputs: Sequence[LibraryPort]
    outputs: Sequence[LibraryPort]
    ties: Sequence[int]  # For each dimension, the first one that it must equal.
    variables: Sequence[Constant]  # Their initial values.
    plans: Mapping[int, Sequence[LibraryPlan]]


class ICompiler(IDeviceBackend):
    """A host backend that takes open sizes, and whose plans are written out and never run."""

    @classmethod
    @abstractmethod
    def targeting(cls, target: str | None) -> AbstractContextManager[object]:
        """All other calls come inside this. `None` is this machine."""

    @abstractmethod
    def link_ahead(self, functions: Sequence[Function], context: PlanContext) -> object:
        """Join a plan's functions. No handle has memory yet, and no guard may be added later."""

    @abstractmethod
    def write_library(self, library: Library, binary: Path, header: Path) -> None:
        """Write both files. Their folder is a temporary one, which may take any others.

        The header's first line must have the words `armnn compile`, or it is never replaced.
        """
