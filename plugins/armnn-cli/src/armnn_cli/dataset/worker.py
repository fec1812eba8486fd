"""From files to rows of results: the part of a job that is the same on one machine and on many."""

import itertools
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from armnn import ArmnnError, Session
from armnn.graph import Array
from armnn_cli.dataset.columns import Columns, Outcome
from armnn_cli.dataset.items import locate
from armnn_cli.files.images import Preparation
from armnn_cli.files.labels import Labels
from armnn_cli.inputs import read_inputs

Arrays: TypeAlias = dict[str, Array]

_ITEM_FAULTS = (ArmnnError, OSError, MemoryError)
_STACKING_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Job:
    folder: Path
    preparation: Preparation
    labels: Labels | None
    batch_size: int
    decoders: int


class _Decoded(NamedTuple):
    item: str
    arrays: Arrays


class Worker:
    def __init__(self, session: Session, job: Job) -> None:
        self._session, self._job = session, job
        self._columns = Columns(session.outputs, job.labels)
        shapes = [info.shape for info in session.inputs.values()]
        has_batch_axis = all(shape and shape[0] is None for shape in shapes)
        self._can_stack = None if has_batch_axis else False  # None: to be found out.

    def process(self, items: Iterable[str]) -> Generator[pa.Table]:
        """A table for each batch, with a row for every item, good or bad."""
        pool = ThreadPoolExecutor(self._job.decoders, "armnn-decode")
        try:
            decoding = self._decode_ahead(items, pool)
            while batch := list(itertools.islice(decoding, self._job.batch_size)):
                yield self._columns.table(list(self._run_batch(batch)))
        finally:
            pool.shutdown(cancel_futures=True)

    def _decode_ahead(
        self, items: Iterable[str], pool: ThreadPoolExecutor
    ) -> Iterator[tuple[str, Future[Arrays]]]:
        """Keep the next batch decoding while this one runs, and no more, so memory stays flat."""
        queue: deque[tuple[str, Future[Arrays]]] = deque()
        for item in items:
            sources = [("", locate(self._job.folder, item))]
            future = pool.submit(read_inputs, sources, self._session.inputs, self._job.preparation)
            queue.append((item, future))
            if len(queue) > max(self._job.batch_size, self._job.decoders):
                yield queue.popleft()
        yield from queue

    def _run_batch(self, batch: Sequence[tuple[str, Future[Arrays]]]) -> Iterator[Outcome]:
        by_shape: dict[object, list[_Decoded]] = {}
        for item, future in batch:
            try:
                arrays = future.result()
            except _ITEM_FAULTS as error:
                yield _failure(item, error)
            else:
                shapes = tuple(arrays[name].shape for name in self._session.inputs)
                by_shape.setdefault(shapes, []).append(_Decoded(item, arrays))
        for group in by_shape.values():
            yield from self._run_stacked(group) or map(self._run_alone, group)

    def _run_alone(self, decoded: _Decoded) -> Outcome:
        try:
            return Outcome(decoded.item, self._run(decoded.arrays))
        except _ITEM_FAULTS as error:
            return _failure(decoded.item, error)

    def _run_stacked(self, group: Sequence[_Decoded]) -> list[Outcome] | None:
        """None if the items have to run one by one, which also finds the one that is at fault."""
        first = group[0].arrays
        if self._can_stack is False or len(group) == 1 or any(len(a) != 1 for a in first.values()):
            return None
        try:
            results = self._run({n: np.concatenate([d.arrays[n] for d in group]) for n in first})
            if any(array.shape[:1] != (len(group),) for array in results.values()):
                self._can_stack = False
                return None
            parts = [{n: a[i : i + 1] for n, a in results.items()} for i in range(len(group))]
            if self._can_stack is None:  # An open first axis may as well be time, or be summed.
                ends = (0, -1)
                self._can_stack = all(_agree(parts[i], self._run(group[i].arrays)) for i in ends)
        except _ITEM_FAULTS:
            return None
        outcomes = [Outcome(d.item, part) for d, part in zip(group, parts, strict=True)]
        return outcomes if self._can_stack else None

    def _run(self, arrays: Arrays) -> Arrays:
        self._session.reset_state()
        return self._session.run(arrays)


def _failure(item: str, error: Exception) -> Outcome:
    return Outcome(item, {}, str(error) or type(error).__name__)


def _agree(stacked: Arrays, alone: Arrays) -> bool:
    def is_close(ours: Array, theirs: Array) -> bool:
        if ours.shape != theirs.shape or theirs.dtype.kind != "f":
            return np.array_equal(ours, theirs)
        allowed = _STACKING_TOLERANCE * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        return np.allclose(ours, theirs, rtol=0, atol=allowed, equal_nan=True)

    return all(map(is_close, stacked.values(), alone.values()))
