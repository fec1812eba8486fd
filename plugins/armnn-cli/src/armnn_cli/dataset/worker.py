"""From files to rows of results: the part of a job that is the same on one machine and on many."""

import functools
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
from armnn.graph import Array, Shape
from armnn_cli.dataset.columns import Columns, ItemResult
from armnn_cli.dataset.items import locate
from armnn_cli.files.images import Preparation
from armnn_cli.files.labels import Labels
from armnn_cli.inputs import read_inputs

Arrays: TypeAlias = dict[str, Array]

_ITEM_FAULTS = (ArmnnError, OSError, MemoryError)
_MOST_SHAPES = 4096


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
        self._can_batch = functools.lru_cache(_MOST_SHAPES)(self._ask_about)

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

    def _run_batch(self, batch: Sequence[tuple[str, Future[Arrays]]]) -> Iterator[ItemResult]:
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

    def _run_alone(self, decoded: _Decoded) -> ItemResult:
        try:
            return ItemResult(decoded.item, self._run(decoded.arrays))
        except _ITEM_FAULTS as error:
            return _failure(decoded.item, error)

    def _run_stacked(self, group: Sequence[_Decoded]) -> list[ItemResult] | None:
        """None if the items have to run one by one, which also finds the one that is at fault."""
        first = group[0].arrays
        if len(group) == 1 or any(array.shape[:1] != (1,) for array in first.values()):
            return None
        shapes = [(len(group), *first[name].shape[1:]) for name in self._session.inputs]
        if not self._can_batch(*shapes):
            return None
        try:
            stacked = {
                name: np.concatenate([each.arrays[name] for each in group]) for name in first
            }
            results = self._run(stacked)
        except _ITEM_FAULTS:
            return None
        return [
            ItemResult(decoded.item, {name: array[[row]] for name, array in results.items()})
            for row, decoded in enumerate(group)
        ]

    def _ask_about(self, *shapes: Shape) -> bool:
        return self._session.can_batch(dict(zip(self._session.inputs, shapes, strict=True)))

    def _run(self, arrays: Arrays) -> Arrays:
        self._session.reset_state()
        return self._session.run(arrays)


def _failure(item: str, error: Exception) -> ItemResult:
    return ItemResult(item, {}, str(error) or type(error).__name__)
