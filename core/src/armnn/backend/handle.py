"""A tensor's memory on one backend."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from armnn.errors import MemoryImportError
from armnn.graph import Array, Shape, Tensor, dense_strides, refuse_if
from armnn.memory import HOST_ALIGNMENT, IAllocator, MemoryGroup, Region
from armnn.sizes import Binding, is_known_to_be, is_open

if TYPE_CHECKING:
    from armnn.backend.context import GraphContext


_NO_SIZES = Binding()


class View(NamedTuple):
    """How a tensor lies inside another's memory."""

    shape: Shape
    strides: Shape  # In elements.
    offset: int = 0  # In bytes.

    @classmethod
    def whole(cls, shape: Shape, offset: int = 0) -> Self:
        return cls(shape, dense_strides(shape), offset)

    @property
    def is_dense(self) -> bool:
        """Whether the elements follow each other with no gaps, in every run."""
        steps = zip(self.shape, self.strides, dense_strides(self.shape), strict=True)
        return all(is_known_to_be(n, 1) or is_known_to_be(step, dense) for n, step, dense in steps)

    def part(self, shape: Shape, coords: Shape, itemsize: int) -> "View":
        """The box of this shape that starts at `coords`."""
        skipped = sum(index * stride for index, stride in zip(coords, self.strides, strict=True))
        box = View(shape, self.strides, self.offset + skipped * itemsize)
        return View.whole(shape, box.offset) if box.is_dense else box


class TensorHandle(ABC):
    """A tensor is a region and an offset, both known by the time functions are linked.

    A backend implements `write` and `read`, and `adopt` if it can use a caller's buffer in place.

    Where sizes are open, `offset` and `view` may be too, and `capacity` is what is allocated.
    """

    def __init__(self, tensor: Tensor, allocator: IAllocator) -> None:
        self.tensor, self.allocator = tensor, allocator
        self.view = View.whole(tensor.shape)  # Relative to `root`.
        self.root: TensorHandle = self  # The handle whose memory this one shares.
        self.region: Region | None = None
        self.offset = 0  # Of the first element, in bytes from the region's start.
        self.group: MemoryGroup | None = None
        self.context: GraphContext | None = None  # The execution that it belongs to.
        # Of a root: it may be in another place at each run, so functions must look again.
        self.rebindable = False
        self._own: Region | None = None
        self._parts: list[TensorHandle] = []
        self._reserved = 0

    @property
    def nbytes(self) -> int:
        return self.tensor.nbytes

    @property
    def capacity(self) -> int:
        """The bytes to allocate: enough for the sizes that have come, if they are open."""
        return self._reserved if self.tensor.is_open else self.nbytes

    @property
    def sizes(self) -> Binding:
        """What the open sizes are in this run."""
        return self.context.sizes if self.context else _NO_SIZES

    def reserve(self, capacity: int) -> None:
        """The runtime sets an open tensor's capacity, while it has no memory."""
        self._reserved = capacity
        if self.group:
            self.group.resize(self, capacity)

    @abstractmethod
    def write(self, array: Array) -> None:
        """Start copying in an array of this shape and dtype, with any strides.

        The array stays as it is until the backend's `synchronize`.
        """

    @abstractmethod
    def read(self, out: Array) -> None:
        """Start copying out to such an array, which is complete after `synchronize`."""

    def adopt(self, buffer: Any) -> None:
        """Use an array, or a buffer that `describe_buffer` knew, in place until `disown`."""
        raise MemoryImportError("this backend cannot use a caller's memory")

    def flush(self) -> None:  # noqa: B027
        """Start making an adopted output's contents visible to the caller."""

    def disown(self) -> None:
        """Go back to the handle's own memory. It is harmless if nothing was adopted."""
        if self._own and self.region is not self._own:
            self.attach(self._own, 0)

    def share(self, parent: "TensorHandle", coords: Shape | None = None) -> Self:
        """Become the box of `parent` that starts at `coords`, or else all of it, reshaped."""
        shape = self.tensor.shape
        if coords is None:
            self.view = View.whole(shape, parent.view.offset)
        else:
            spans = zip(coords, shape, parent.tensor.shape, strict=True)
            fixed = (span for span in spans if not is_open(*span))
            outside = any(start < 0 or start + size > room for start, size, room in fixed)
            refuse_if(outside, f"a sub-tensor {shape} at {coords} lies outside {parent.tensor}")
            self.view = parent.view.part(shape, coords, self.tensor.dtype.itemsize)
        self.root = parent.root
        self.root._parts.append(self)
        if self.root.region:
            self.attach(self.root.region, self.root.offset + self.view.offset)
        return self

    def extend(self, shape: Shape, coords: Shape) -> None:
        """Grow, before having memory or parts, until a box of this shape fits at `coords`."""
        fixed = self.region or self._parts or self.root is not self
        refuse_if(fixed, "a tensor cannot grow once it has memory or sub-tensors, or is one")
        ends = (start + size for start, size in zip(coords, shape, strict=True))
        self.tensor = self.tensor.like(tuple(map(max, self.tensor.shape, ends)))
        self.view = View.whole(self.tensor.shape)

    def join(self, group: MemoryGroup) -> None:
        """Start a lifetime in `group`. `allocate` then ends it."""
        group.manage(self)
        self.group = group

    def allocate(self) -> None:
        """Get memory of its own, or, in a group, claim a place in the group's pool."""
        if self.group:
            self.group.finalize_memory(self, self.capacity, self.allocator.alignment)
        else:
            refuse_if(self.region, f"{self.tensor} already has memory")
            self._own = self.allocator.allocate(max(self.capacity, 1), self.allocator.alignment)
            self.attach(self._own, 0)

    def free(self) -> None:
        own, self._own = self._own, None
        self.detach()
        if own:
            own.free()

    def attach(self, region: Region, offset: int) -> None:
        self.region, self.offset = region, offset
        for part in self._parts:
            part.attach(region, offset + part.view.offset)

    def detach(self) -> None:
        self.region = None
        for part in self._parts:
            part.detach()


class HostTensor(TensorHandle):
    """A tensor in host memory: `array` and `address` exist while it has memory."""

    _array: Array | None = None
    _address: int | None = None
    _sizes = _NO_SIZES  # Those that the two were worked out for.

    @property
    def array(self) -> Array:
        if self._array is None or (self.context and self._sizes is not self.context.sizes):
            self._array, self._address, self._sizes = self._as_array(), None, self.sizes
        return self._array

    @property
    def address(self) -> int:
        array = self.array
        if self._address is None:
            self._address = array.ctypes.data
        return self._address

    def attach(self, region: Region, offset: int) -> None:
        super().attach(region, offset)
        self._array = None

    def detach(self) -> None:
        self._array = None
        super().detach()

    def _as_array(self) -> Array:
        if self.region is None:
            raise AttributeError(
                f"{self.tensor} has no memory yet; use it in the function that runs the node"
            )
        shape, steps, offset = self.tensor.shape, self.view.strides, self.offset
        if self.sizes.symbols:
            shape, steps, offset = self.sizes.evaluate((shape, steps, offset))
        dtype = self.tensor.dtype
        strides = [step * dtype.itemsize for step in steps]
        offset = min(offset, self.region.size)  # An empty part may start past its parent's end.
        return np.ndarray(shape, dtype, self.region.storage, offset, strides)

    def write(self, array: Array) -> None:
        self.array[...] = array

    def read(self, out: Array) -> None:
        out[...] = self.array

    def adopt(self, buffer: Any) -> None:
        self.require_importable(buffer, self.tensor, HOST_ALIGNMENT)
        self.attach(Region(buffer.reshape(-1).view(np.uint8), buffer.nbytes), 0)

    @staticmethod
    def require_importable(buffer: Any, tensor: Tensor, alignment: int) -> None:
        """The checks that any backend makes before it uses a host array in place."""
        if not isinstance(buffer, np.ndarray):
            raise MemoryImportError("it is in a device's memory, and its node runs on the host")
        if not buffer.flags.c_contiguous or buffer.dtype != tensor.dtype:
            fault = "it is not contiguous in this machine's byte order"
        elif buffer.ctypes.data % alignment:
            fault = f"its address is {buffer.ctypes.data:#x}"
        else:
            return
        raise MemoryImportError(
            f"{fault}, and it must be one block with an alignment of {alignment} bytes; "
            "allocate it with armnn.aligned_empty"
        )
