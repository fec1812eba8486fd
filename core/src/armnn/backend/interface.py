"""What a backend implements."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, ClassVar, Final, NamedTuple, NoReturn, TypeAlias

import attrs
import numpy as np

from armnn.backend.config import GraphConfig
from armnn.backend.context import GraphContext
from armnn.backend.handle import TensorHandle, View
from armnn.backend.plan_context import PlanContext
from armnn.errors import InvalidArgumentError, MemoryImportError, ReplanError
from armnn.graph import Graph, Node, Shape, Tensor
from armnn.memory import (
    BaseMemoryManager,
    IAllocator,
    ICustomAllocator,
    MemoryAffinity,
    WeightsManager,
)

HOST: Final = "host"  # The memory space of every backend whose handles are `HostTensor`s.

Function: TypeAlias = Callable[[], object]


@attrs.frozen
class Status:
    """`Status()` is success, and true. `Status("why not")` is a refusal, and false."""

    reason: str = ""

    def __bool__(self) -> bool:
        return not self.reason


@attrs.frozen(eq=False)
class DeviceBuffer:
    """A caller's buffer in a device's memory, standing in for an array."""

    buffer: Any
    shape: Shape
    dtype: np.dtype[Any]
    allocation: Hashable = None  # Equal for buffers that are parts of the same memory.
    offset: int = 0  # In bytes from the start of that.
    writeable: bool = True

    def overlaps(self, other: "DeviceBuffer") -> bool:
        if self.allocation is None or self.allocation != other.allocation:
            return self.buffer is other.buffer
        first, second = sorted((self, other), key=lambda each: each.offset)
        return first.offset + math.prod(first.shape) * first.dtype.itemsize > second.offset

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise MemoryImportError("the host needs the values of this device buffer; pass an array")


class SavedFunction(NamedTuple):
    """A linked function, apart from its memory."""

    description: Any  # It is pickled. It may hold open sizes, but no handle and no address.
    handles: Sequence[TensorHandle]  # The roots that it uses: tensors, scratch and weights.


class IDeviceBackend(ABC):
    """One instance serves one optimised network. Several threads may run its functions at once,
    each from a context of its own."""

    name: ClassVar[str]
    priority: ClassVar[int] = 100  # Higher comes earlier in the default order.
    default_options: ClassVar[Mapping[str, Any]] = {}  # What `backend_options` may set.
    # Whether its nodes may have open sizes. If not, a plan that it has a part in is for one size.
    # It is not inherited: each class says so for itself.
    takes_open_sizes: ClassVar[bool] = False
    # Whether a host backend can configure nodes that another process placed and pickled. If not, a
    # plan that it has a part in is stored only through `save_linked`. It is not inherited either.
    takes_stored_nodes: ClassVar[bool] = False

    def __init__(
        self, config: GraphConfig | None = None, options: Mapping[str, Any] | None = None
    ) -> None:
        self.config = config or GraphConfig()
        self.options = {**self.default_options, **(options or {})}
        self.unavailable_reason = "it cannot run on this machine"
        if unknown := [name for name in self.options if name not in self.default_options]:
            known = ", ".join(self.default_options) or "none"
            raise InvalidArgumentError(f"{self.name} has no option {unknown[0]!r}; it has {known}")

    # The eleven that every backend has.

    @abstractmethod
    def is_backend_supported(self) -> bool:
        """Whether it can run here. If not, set `unavailable_reason` to the cause and remedy."""

    @abstractmethod
    def initialize_backend(self) -> None:
        """Get ready. It is called once, before any of the methods below."""

    @abstractmethod
    def backend_allocator(self) -> IAllocator:
        """Where this backend's tensors and pools get their memory."""

    @abstractmethod
    def create_memory_manager(self, affinity: MemoryAffinity) -> BaseMemoryManager:
        """A new manager for the tensors between this backend's layers."""

    @abstractmethod
    def create_weights_manager(self) -> WeightsManager[TensorHandle]:
        """A new store for packed weights, which all of a session's plans share."""

    @abstractmethod
    def setup_backend_context(self, context: GraphContext) -> None:
        """Insert a `MemoryManagerContext` for this backend, and keep any state in `context`."""

    @abstractmethod
    def release_backend_context(self, context: GraphContext) -> None:
        """Undo the set-up. It must be harmless for a context that was never set up."""

    @abstractmethod
    def create_tensor(self, tensor: Tensor) -> TensorHandle:
        """A handle with no memory yet."""

    @abstractmethod
    def create_subtensor(
        self, parent: TensorHandle | None, shape: Shape, coords: Shape, extend_parent: bool = False
    ) -> TensorHandle | None:
        """A handle for the box of `parent` at `coords`, or None if there is no parent."""

    @abstractmethod
    def validate_node(self, node: Node) -> Status:
        """Whether it can run the node, with these attributes, shapes and dtypes."""

    @abstractmethod
    def configure_node(self, node: Node, context: PlanContext) -> Function:
        """The function that runs the node on `context`'s handles, or starts it on a device."""

    # Optional: choice and memory.

    def describe_device(self) -> str:
        """One line on what it found to run on, for `armnn backends`."""
        return ""

    @property
    def memory_space(self) -> str:
        """Backends with the same space use each other's handles. Between others, data is copied."""
        return self.name

    def is_default(self) -> bool:
        """Whether to try it when the user names no backends. It is asked first: keep it quick."""
        return True

    def use_custom_allocator(self, allocator: ICustomAllocator) -> Status:
        """Take weights and working memory from `allocator`. A refusal disables the backend."""
        return Status("it takes no custom allocator")

    def describe_buffer(self, buffer: object, shape: Shape, dtype: Any) -> DeviceBuffer | None:
        """Recognise a caller's device buffer. One of bare bytes takes the shape and dtype given."""
        return None

    def synchronize(self, context: GraphContext) -> None:  # noqa: B027
        """Wait for the functions and copies that have been started."""

    # Optional: speed.

    def rewrite(self, partition: Graph) -> Graph:
        """Fuse or re-lay out nodes, into operators of its own if it likes.

        The result has the same inputs, and outputs of the same shapes and dtypes.
        """
        return partition

    def link(self, functions: Sequence[Function], context: PlanContext) -> Function | None:
        """Join the functions of a partition, or of one node of it. Every handle has memory now.

        With None, they are called one by one.
        """
        return None

    def save_linked(self, function: Function) -> SavedFunction | None:
        """Let later processes skip planning, and this host backend its configuring and packing.

        `function` is what `link` gave. A subclass must define this method again.
        """
        return None

    def restore_linked(self, saved: SavedFunction, context: PlanContext) -> Function:
        """What `link` gave, on the handles of another execution. They all have memory now.

        It may raise `ReplanError`, and the plan is then made anew.
        """
        raise ReplanError("it restores no functions")

    def accepts_view(self, node: Node, tensor: Tensor, view: View) -> bool:
        """Whether the node can use this input or output where it lies inside another tensor.

        Where all its users can, a reshape, slice or concatenation costs nothing and is not run.
        """
        return False

    def in_place_inputs(self, node: Node) -> Sequence[Tensor]:
        """The inputs whose memory the node's first output may take over."""
        return ()

    def measure(self, function: Function, context: GraphContext) -> float:
        """Run a linked function to its end, and return the seconds that it took on the device."""
        start = time.perf_counter()
        function()
        self.synchronize(context)
        return time.perf_counter() - start
