"""Finding and keeping the plans of one model, for one set of options."""

import hashlib
import pickle
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from armnn._fork import ForkSafeLock
from armnn._plan.backends import Backends
from armnn._plan.entry import Entry
from armnn._plan.plan import Plan
from armnn._store import pickling
from armnn._store.dependencies import Dependencies
from armnn._store.file import PlanFile, most_bytes, path_for
from armnn.errors import ModelFormatError, ReplanError
from armnn.graph import Node

_LARGEST_SHARE = 4  # No one model may push all the others out.
_MOST_PLANS = 128  # Some models need a plan for each value of an input.
_SUMMARY = "summary"
# The cache cannot be written, the model's file has changed, or the plan is too large or too deep.
_STORING_FAILURES = OSError, ModelFormatError, pickle.PicklingError, RecursionError


class Recording(NamedTuple):
    """A loaded plan's nodes, with a `Precompiled` one for each partition that its backend saved."""

    nodes: list[Node]
    weights: dict[str, memoryview]  # Of those partitions, by digest.


def most_model_bytes() -> int:
    return most_bytes() // _LARGEST_SHARE


class PlanStore:
    """`key` holds all that decides the plans, but for the `dependencies`.

    `summary` is whatever a later load needs in place of the network. It is kept with the plans.
    """

    def __init__(self, key: str, dependencies: Dependencies, backends: Backends) -> None:
        self._path, self._dependencies, self.backends = path_for(key), dependencies, backends
        self._lock = ForkSafeLock()
        self._file: PlanFile | None = None
        self._is_full = False
        self.summary: Any = None
        try:
            self._open()
        except FileNotFoundError:
            pass
        except (OSError, ReplanError):
            self.discard()
        dependencies.stamp_model()

    def find(self, entry: Entry, values: Sequence[Any]) -> Plan | None:
        """A stored plan that serves these values."""
        with self._lock:
            try:
                return self._find(entry, values)
            except ReplanError:
                self.discard()
                return None

    def takes(self, plan: Plan) -> bool:
        is_plain = not plan.storage.residents and not plan.assumptions.declined
        return is_plain and plan.entry.path is not None and not self._is_full

    def keep(self, plan: Plan, values: Sequence[Any], recording: Recording) -> None:
        """Store a plan if that can be done. A failure never reaches the run."""
        with self._lock, suppress(*_STORING_FAILURES), PlanFile.appending(self._path) as file:
            if not self._dependencies.are_unchanged(file.records):
                return  # Another process has started it again, for other files.
            self._file = file
            if not self.find(plan.entry, values):  # Another session may have come first.
                self._append(file, plan, values, recording)

    def discard(self) -> None:
        """Start again, after a plan has proved unusable."""
        with self._lock, suppress(OSError):
            self._file = None
            self._path.unlink()

    def _open(self) -> None:
        file = PlanFile(self._path)
        if not self._dependencies.are_unchanged(file.records):
            self.discard()
        elif file.records:
            self.summary = pickle.loads(file.read(_SUMMARY))
            self._file = file
            file.mark_used()

    def _find(self, entry: Entry, values: Sequence[Any]) -> Plan | None:
        if (file := self._file) is None or entry.path is None:
            return None
        situation, sizes = _situation(entry, values), list(entry.sizes(values))
        for record in file.records:
            if record["situation"] == situation and _fits(sizes, record["fixed_sizes"]):
                data = file.read(record["plan"])
                plan = pickling.load(data, entry, values, self.backends, file.read_into)
                if plan.assumptions.serves(values):
                    return plan
        return None

    def _append(
        self, file: PlanFile, plan: Plan, values: Sequence[Any], recording: Recording
    ) -> None:
        pickled = pickling.dump(plan, recording.nodes, values)
        name = hashlib.sha256(pickled).hexdigest()
        blobs = {name: pickled, **recording.weights}
        if _SUMMARY not in file.blobs:
            blobs[_SUMMARY] = memoryview(pickle.dumps(self.summary, pickle.HIGHEST_PROTOCOL))
        blobs = {key: data for key, data in blobs.items() if key not in file.blobs}
        size = file.size + sum(map(len, blobs.values()))
        self._is_full = size > most_model_bytes() or len(file.records) >= _MOST_PLANS
        if self._is_full:
            return
        facts = {
            "plan": name,
            "situation": _situation(plan.entry, values),
            "fixed_sizes": plan.assumptions.fixed_sizes,
            **self._dependencies.beyond(file.records),
        }
        try:
            file.append(facts, blobs)
        except OSError:
            self._is_full = True  # Or each later plan would fill the disk again.


def _fits(sizes: Sequence[int], fixed_sizes: Sequence[int | None]) -> bool:
    """It spares unpickling the plans of a model that needs one for each value."""
    return all(fixed in (None, size) for size, fixed in zip(sizes, fixed_sizes, strict=True))


def _situation(entry: Entry, values: Sequence[Any]) -> str:
    """The same in any process for this place in the network, and values of these kinds."""
    numbers = entry.tensor_numbers()
    arguments = [
        (numbers[each.tensor], *each[1:], each.dimensions(value))
        for each, value in zip(entry.arguments, values, strict=True)
    ]
    situation = entry.path, entry.position, arguments, entry.kinds(values)
    return hashlib.sha256(ascii(situation).encode()).hexdigest()
