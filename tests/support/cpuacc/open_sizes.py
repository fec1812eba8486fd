"""The sizes at which a plan with open sizes is likeliest to go wrong."""

import numpy as np

from armnn._run.capacity import Capacities

_LONGEST = 140


def leave_no_spare_room(monkeypatch):
    """New memory at every size, so that each tensor always ends at its guard page."""
    monkeypatch.setattr(Capacities, "wanted", lambda self, sizes, _: self._needs(sizes.values))


def sides_of_guards(session, shape, dtype):
    """The shapes on each side of wherever a plan starts or stops serving, along each open axis."""
    found = set()
    for loaded in session._plans._plans:
        for axis in range(3):
            line = [(*shape[:axis], size, *shape[axis + 1 :]) for size in range(_LONGEST)]
            served = [_serves(loaded.plan, each, dtype) for each in line]
            for size in np.flatnonzero(np.diff(served)):
                found.update(line[size : size + 2])
    return sorted(found)


def _serves(plan, shape, dtype):
    blank = np.broadcast_to(np.zeros((), dtype), shape)
    return plan.assumptions.serves([blank])
