"""Stands in for a vendor's C library. It knows nothing of armnn, and gives out only numbers."""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

ALIGNMENT = 256
MEMORY_BYTES = 256 * 2**20
_OPCODES: dict[str, Callable[..., Floats]] = {
    "dense": lambda x, w, b: x.reshape(-1, w.shape[-1]) @ w.reshape(len(w), -1).T + b,
    "add": np.add,
    "mul": np.multiply,
    "copy": np.copy,
}


class Operand(NamedTuple):
    """Dense float32 values in the device's memory."""

    buffer: int
    offset: int
    shape: tuple[int, ...]


class Instruction(NamedTuple):
    opcode: str
    sources: Sequence[Operand]
    target: Operand
    clamp: tuple[float, float]


class Device:
    def __init__(self) -> None:
        self._buffers: dict[int, NDArray[np.uint8]] = {}
        self._numbers = itertools.count(1)
        self._lock = threading.RLock()
        self._used = self._holds = 0

    def allocate(self, size: int) -> int:
        """A buffer's number, or 0 if there is no room."""
        with self._lock:
            if self._used + size > MEMORY_BYTES:
                return 0
            self._used += size
            number = next(self._numbers)
            self._buffers[number] = np.empty(size, np.uint8)
            return number

    def free(self, buffer: int) -> None:
        with self._lock:
            self._used -= self._buffers.pop(buffer).size

    def hold_power(self, holding: bool) -> None:
        """The compute units run only while somebody holds them."""
        with self._lock:
            self._holds += 1 if holding else -1

    def compile(self, instructions: Sequence[Instruction]) -> Callable[[], None]:
        """A program to submit. Its operands cannot move afterwards."""
        steps = [
            (_OPCODES[opcode], list(map(self._view, sources)), self._view(target), clamp)
            for opcode, sources, target, clamp in instructions
        ]

        def program() -> None:
            if not self._holds:
                raise RuntimeError("the device is powered down")
            for compute, sources, target, clamp in steps:
                target[...] = compute(*sources).clip(*clamp).reshape(target.shape)

        return program

    def _view(self, operand: Operand) -> Floats:
        buffer, offset, shape = operand
        return np.ndarray(shape, np.float32, self._buffers[buffer], offset)


class Queue:
    """Jobs run in order, and are sure to be over only after `wait`."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._jobs: list[Callable[[], object]] = []

    def submit(self, program: Callable[[], object]) -> None:
        self._jobs.append(program)

    def upload(self, target: Operand, array: Floats) -> None:
        self.submit(lambda: np.copyto(self._device._view(target), array))

    def download(self, source: Operand, array: Floats) -> None:
        self.submit(lambda: np.copyto(array, self._device._view(source)))

    def wait(self) -> None:
        jobs, self._jobs = self._jobs, []
        for job in jobs:
            job()
