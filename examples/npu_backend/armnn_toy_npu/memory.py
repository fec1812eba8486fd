"""The device's memory, as armnn sees it: an allocator, a manager and a handle for each tensor."""

from functools import partial
from typing import cast

from armnn import BackendError
from armnn.backend import GraphContext, TensorHandle
from armnn.graph import Array
from armnn.memory import IAllocator, MemoryAffinity, PooledMemoryManager, Region
from armnn_toy_npu import driver

NAME = "ToyNpu"


def queue_of(context: GraphContext | None) -> driver.Queue:
    assert context, "the runtime sets a handle's context before it copies through it"
    return cast("driver.Queue", context.state[NAME])


class NpuAllocator(IAllocator):
    """A region's storage is the driver's number for the buffer."""

    alignment = driver.ALIGNMENT

    def __init__(self, device: driver.Device) -> None:
        self.device = device

    def allocate(self, size: int, alignment: int) -> Region:
        if not (buffer := self.device.allocate(size)):
            raise BackendError(f"the NPU has no room for {size:,} bytes; unload another network")
        return Region(buffer, size, partial(self.device.free, buffer))


class NpuMemoryManager(PooledMemoryManager):
    """Keeps the device powered for as long as a network holds working memory on it."""

    def __init__(self, allocator: NpuAllocator, affinity: MemoryAffinity) -> None:
        super().__init__(allocator, affinity)
        self._device = allocator.device

    def acquire(self) -> None:
        super().acquire()
        self._device.hold_power(True)

    def release(self) -> None:
        self._device.hold_power(False)
        super().release()


class NpuTensor(TensorHandle):
    @property
    def operand(self) -> driver.Operand:
        assert self.region, "every handle has memory by the time of `link`"
        return driver.Operand(self.region.storage, self.offset, self.tensor.shape)

    def write(self, array: Array) -> None:
        queue_of(self.context).upload(self.operand, array)

    def read(self, out: Array) -> None:
        queue_of(self.context).download(self.operand, out)
