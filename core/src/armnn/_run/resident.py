"""State that stays in a backend's memory from run to run."""

import weakref
from typing import Any

import numpy as np

from armnn._plan.backends import blaming
from armnn.backend import IDeviceBackend, TensorHandle
from armnn.graph import Array, Tensor


class Resident:
    """A variable's value, standing in for its array. Any plan of the session can work on it.

    Like a weight, it belongs to no execution. Its memory is freed when nothing holds it.
    """

    def __init__(self, backend: IDeviceBackend, space: str, array: Array) -> None:
        self.space, self.shape, self.dtype = space, array.shape, array.dtype
        self._backend = backend
        self._handle = backend.create_tensor(Tensor(array.shape, array.dtype))
        weakref.finalize(self, self._handle.free).atexit = False
        self._handle.allocate()
        self._handle.write(array)

    def beside(self, array: Array) -> "Resident":
        """Another value, in the same backend's memory."""
        with blaming(self.space, "holding the state"):
            return Resident(self._backend, self.space, array)

    def lend(self, port: TensorHandle) -> None:
        """Make this a port's memory, in place of any that it had."""
        region = self._handle.region
        if region and port.region is not region:
            port.free()
            port.attach(region, 0)

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        array = np.empty(self.shape, self.dtype)
        self._handle.read(array)
        return array

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (np.asarray(self),)
