"""The driver's errors as armnn's."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, cast

import pyopencl as cl

from armnn.errors import BackendError

_OUT_OF_MEMORY = (
    cl.status_code.INVALID_BUFFER_SIZE,
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE,
    cl.status_code.OUT_OF_HOST_MEMORY,
)


def backend_error(code: int, task: str) -> BackendError:
    status = f"CL_{cast('Any', cl.status_code).to_string(code, 'ERROR %d')}"
    if code in _OUT_OF_MEMORY:
        return BackendError(
            f"the device is out of memory, and cannot {task} ({status}); use a smaller batch, "
            "fp16=True or the backend option memory_affinity='buffer', or close other sessions"
        )
    return BackendError(f"the OpenCL driver cannot {task} ({status}); try another backend")


@contextmanager
def driver_errors(task: str) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise backend_error(error.code, task) from error
