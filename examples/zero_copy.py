"""Track a ball through a camera's frames. GpuAcc reads each where the camera left it."""

import itertools
import mmap
from collections.abc import Iterator

import numpy as np

import armnn
from armnn import ops
from armnn.graph import Array

HEIGHT, WIDTH, RADIUS = 96, 128, 4
FRAME_SHAPE = (1, HEIGHT, WIDTH, 1)
BALL = np.hypot(*np.ogrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]) <= RADIUS


class PageAllocator(armnn.ICustomAllocator):
    """Whole pages, as a camera's driver would hand out. They meet any alignment that is asked."""

    def __init__(self) -> None:
        self.blocks: dict[int, Array] = {}

    def allocate(self, size: int, alignment: int) -> int:
        block = np.frombuffer(mmap.mmap(-1, size), np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def free(self, address: int) -> None:
        del self.blocks[address]

    def get_memory_source_type(self) -> armnn.MemorySource:
        return armnn.MemorySource.MALLOC


def camera(allocator: PageAllocator, count: int) -> Iterator[Array]:
    """Noisy pictures of a moving ball, in a ring of three buffers."""
    ring = [allocator.allocate(HEIGHT * WIDTH, mmap.PAGESIZE) for _ in range(3)]
    random = np.random.default_rng(0)
    for time, address in zip(range(count), itertools.cycle(ring)):
        picture = allocator.blocks[address].reshape(HEIGHT, WIDTH)
        picture[...] = random.integers(0, 100, picture.shape)
        top, left = 6 + 10 * time, 16 + 15 * time
        picture[top : top + len(BALL), left : left + len(BALL)][BALL] = 255
        yield picture.reshape(FRAME_SHAPE)
    for address in ring:
        allocator.free(address)


def ball_finder() -> armnn.Network:
    """From a frame to the number of the pixel that looks most like the ball's centre."""
    network = armnn.Network()
    frame = network.apply(ops.Cast(np.float32), network.input("frame", FRAME_SHAPE, np.uint8))
    likeness = network.conv2d(frame, BALL[None, :, :, None], padding="same")
    network.output("pixel", network.apply(ops.ArgReduce(), network.reshape(likeness, (1, -1))))
    return network


def main() -> None:
    allocator, pixel = PageAllocator(), armnn.aligned_empty(1, np.int64)
    with armnn.Runtime(custom_allocators={"GpuAcc": allocator}) as runtime:
        optimized = armnn.optimize(ball_finder(), ["GpuAcc"], runtime, import_enabled=True)
        session = runtime.load_network(optimized)
        print(f"The network holds {len(allocator.blocks)} blocks")
        for frame in camera(allocator, count=6):
            session.run(frame, out=pixel)
            y, x = divmod(pixel.item(), WIDTH)
            print(f"Ball at ({x}, {y}), {session.memory.copied_bytes} bytes copied")
    print(f"Unloaded, it holds {len(allocator.blocks)}")


if __name__ == "__main__":
    main()
