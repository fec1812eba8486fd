"""What concerns the whole process while it starts."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

IMPORTED_AT = time.time_ns()  # A source file that changed later may not be the code that runs.


@contextmanager
def collecting_no_garbage() -> Iterator[None]:
    """Importing makes many objects and no garbage. Searching them takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
