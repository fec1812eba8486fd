"""What concerns the whole process while it starts."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

IMPORTED_AT = time.time_ns()  # A source file that changed later may not be the code that runs.


@contextmanager
def collecting_no_garbage() -> Iterator[None]:
    """Importing makes many objects and no garbage. Searching them takes a tenth of its time."""
    was_enabled, modules = gc.isenabled(), len(sys.modules)
    if was_enabled:  # If not, another thread may be about to enable it.
        gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules and not gc.get_freeze_count():
            # This makes them all old, which spares the searches that would find that out.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()
