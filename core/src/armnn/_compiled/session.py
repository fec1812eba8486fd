"""A compiled library, used as a `Session` is.

Importing the graph's classes takes longer than a first run, so plain arrays do without them.
"""

from __future__ import annotations

import os
import weakref
from collections.abc import Sequence
from ctypes import c_int64, c_void_p
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from armnn._compiled.buffers import Buffers
from armnn._compiled.interface import ERROR_CPU, ERROR_MEMORY, Interface, ModelOptions
from armnn._compiled.loader import open_library
from armnn._fork import ForkSafeLock
from armnn.errors import ArmnnError, BackendError, BackendUnavailableError, InvalidArgumentError

if TYPE_CHECKING:
    from armnn._run.ports import Ports
    from armnn.graph import Array, Shape, TensorInfo

_MOST_THREADS = 1024
_ERRORS: dict[int, type[ArmnnError]] = {
    ERROR_CPU: BackendUnavailableError,
    ERROR_MEMORY: BackendError,
}


def load_compiled(path: str | os.PathLike[str], threads: int = 1) -> CompiledSession:
    """Open a shared library that `armnn compile` wrote. It is native code: you must trust it."""
    if not isinstance(path, str | os.PathLike):
        raise InvalidArgumentError(f"a compiled library is a path, not {type(path).__name__}")
    if not isinstance(threads, int | np.integer) or not 1 <= threads <= _MOST_THREADS:
        raise InvalidArgumentError(
            f"threads must be a whole number from 1 to {_MOST_THREADS}; got {threads!r}"
        )
    return CompiledSession(open_library(Path(path)), int(threads))


class CompiledSession:
    """Made by `load_compiled`. Threads that share one take turns."""

    def __init__(self, library: Interface, threads: int) -> None:
        self._library, self._handle = library, c_void_p()
        self._check(library.open(self._handle, ModelOptions(threads)))
        self._free = weakref.finalize(self, _close, library, self._handle)
        self._free.atexit = False  # Exit handlers and daemon threads may still run the session.
        self._input_types = {name: (each.dtype, each.rank) for name, each in library.inputs.items()}
        self._input_shapes: list[Shape] | None = None  # Those that the buffers are ready for.
        self._input_buffers = self._output_buffers = Buffers([])
        self._lock = ForkSafeLock()

    @cached_property
    def inputs(self) -> dict[str, TensorInfo]:
        return {name: tensor.info() for name, tensor in self._library.inputs.items()}

    @cached_property
    def outputs(self) -> dict[str, TensorInfo]:
        return {name: tensor.info() for name, tensor in self._library.outputs.items()}

    def run(self, inputs: Any, out: Any = None) -> dict[str, Array]:
        """Run on a dict of arrays by input name, or on a bare array if there is one input.

        `out` has an array to write into for every output.
        """
        arguments = self._as_they_are(inputs) or self._ports.arguments(inputs)
        given = None if out is None else self._ports.destinations(out, arguments)
        with self._lock:
            if (shapes := [array.shape for array in arguments]) != self._input_shapes:
                self._resize(shapes)
            if given:
                self._check_destinations(given)
            sources, targets = self._input_buffers, self._output_buffers
            borrowed = sources.write(arguments)
            results = targets.prepare_outputs(given)
            status = self._library.run(self._handle, sources.addresses, targets.addresses)
            del borrowed
            self._check(status)
            targets.read(results, given)
        return dict(zip(self._library.outputs, results, strict=False))

    def reset_state(self) -> None:
        """Put a stateful model back as it was when loaded."""
        with self._lock:
            self._require_open()
            self._check(self._library.reset_state(self._handle))

    def close(self) -> None:
        """End the threads and free the memory, once a run in progress has finished."""
        with self._lock:
            self._input_shapes = None  # So the next run resizes, and finds it closed.
            self._free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise InvalidArgumentError(
            "a compiled session cannot be copied or pickled; call load_compiled again"
        )

    @cached_property
    def _ports(self) -> Ports:
        from armnn._run.ports import Ports

        sides = self._library.inputs, self._library.outputs
        inputs, outputs = ({name: each.info() for name, each in side.items()} for side in sides)
        return Ports(inputs, outputs)

    def _as_they_are(self, inputs: Any) -> list[Array] | None:
        """The inputs in order, if they have the right types and ranks. The library checks sizes."""
        if type(inputs) is np.ndarray and len(self._input_types) == 1:
            inputs = dict.fromkeys(self._input_types, inputs)
        if type(inputs) is not dict or inputs.keys() != self._input_types.keys():
            return None
        arrays = [inputs[name] for name in self._input_types]
        for array, kind in zip(arrays, self._input_types.values(), strict=True):
            if type(array) is not np.ndarray or (array.dtype, array.ndim) != kind:
                return None
        return arrays

    def _resize(self, shapes: list[Shape]) -> None:
        self._require_open()
        self._input_shapes = None  # Should this fail, the next run starts over.
        library = self._library
        for index, shape in enumerate(shapes):
            self._check(library.set_shape(self._handle, index, (c_int64 * len(shape))(*shape)))
        results = []
        for index, tensor in enumerate(library.outputs.values()):
            sizes = (c_int64 * tensor.rank)()
            self._check(library.output_shape(self._handle, index, sizes))
            results.append((tuple(sizes), tensor.dtype))
        dtypes = (dtype for dtype, _ in self._input_types.values())
        self._input_buffers = Buffers(list(zip(shapes, dtypes, strict=True)))
        self._output_buffers = Buffers(results)
        self._input_shapes = shapes

    def _check_destinations(self, given: Sequence[Array]) -> None:
        from armnn._run.ports import check_destination

        names, types = self._library.outputs, self._output_buffers.types
        for name, array, (shape, dtype) in zip(names, given, types, strict=True):
            check_destination(name, array, shape, dtype)

    def _check(self, status: int) -> None:
        if status:
            message = self._library.last_error(self._handle) or self._library.error(status)
            raise _ERRORS.get(status, InvalidArgumentError)(message.decode(errors="replace"))

    def _require_open(self) -> None:
        if not self._free.alive:
            raise InvalidArgumentError("this session is closed; load the library again")


def _close(library: Interface, handle: c_void_p) -> None:
    """It holds the library, which must stay loaded until the session's threads have ended."""
    library.close(handle)
