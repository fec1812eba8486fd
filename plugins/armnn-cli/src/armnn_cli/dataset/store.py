"""The output folder. Its Parquet files are also the only record of what is done, and each appears
whole or not at all, so a job can be killed at any moment."""

import fcntl
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO, Self

import pyarrow as pa
import pyarrow.parquet as pq

from armnn import InvalidArgumentError
from armnn.graph import refuse_if
from armnn_cli.dataset.columns import ERROR, PATH

WEIGHTS = "set of external weights"

# Readers of Parquet folders skip the names that start with "_" or ".".
FAILURES = "_failures.jsonl"
_MANIFEST = "_job.json"
_UNFINISHED = ".unfinished"
_FORMAT = 1
_PART_BYTES = 8 * 2**20
_PART_BATCHES = 512  # Each holds buffers of its own, however few its bytes.
# The time between parts grows from the first of these to the second. So a short job that is killed
# loses little, and a long one makes few files.
_PART_SECONDS = (1, 60)


class Store:
    def __init__(self, folder: Path, settings: Mapping[str, object]) -> None:
        """`settings` has all that decides the results. A folder takes no job with others."""
        self._folder = folder
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._started = self._saved = time.monotonic()
        refuse_if(folder.exists() and not folder.is_dir(), f"{folder} is a file; name a folder")
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as resources:
            lock = os.open(folder, os.O_RDONLY)
            resources.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InvalidArgumentError(f"another job is writing to {folder}") from None
            self._claim({"format": _FORMAT, **settings})
            numbers = (int(part.stem.removeprefix("part-")) for part in self._parts())
            self._next_part = max(numbers, default=-1) + 1
            self._failures = resources.enter_context((folder / FAILURES).open("w", buffering=1))
            self._resources = resources.pop_all()

    def done(self) -> Iterator[str]:
        return (item for (item,) in self.rows(PATH))

    def rows(self, *columns: str) -> Iterator[tuple[Any, ...]]:
        """These columns of every result so far."""
        self._save()
        for part in self._parts():
            try:
                with part.open("rb") as file:
                    table = pq.ParquetFile(file).read(columns)
                    values = [table[name].to_pylist() for name in columns]
            except (pa.ArrowException, OSError, KeyError) as error:
                raise InvalidArgumentError(
                    f"{part} is damaged ({error}); delete it, and its items will run again"
                ) from error
            yield from zip(*values, strict=True)

    def add(self, table: pa.Table) -> list[dict[str, str]]:
        """Keep the good rows. Note the bad ones, and return them."""
        failures: list[dict[str, str]] = []
        if table[ERROR].null_count < len(table):
            failures = table.select([PATH, ERROR]).drop_null().to_pylist()
            self._failures.writelines(f"{json.dumps(failure)}\n" for failure in failures)
            table = table.filter(table[ERROR].is_null())
        if len(table):
            self._waiting.append(table.drop_columns(ERROR))
            self._waiting_bytes += table.nbytes
        shortest, longest = _PART_SECONDS
        patience = min(max(self._saved - self._started, shortest), longest)
        is_full = self._waiting_bytes >= _PART_BYTES or len(self._waiting) >= _PART_BATCHES
        if is_full or time.monotonic() - self._saved >= patience:
            self._save()
        return failures

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._resources:
            self._save()

    def _parts(self) -> Iterator[Path]:
        return self._folder.glob(f"part-{'[0-9]' * 8}.parquet")

    def _save(self) -> None:
        waiting, self._waiting, self._waiting_bytes = self._waiting, [], 0
        if waiting:
            self._next_part += 1
            with self._whole_file(f"part-{self._next_part - 1:08}.parquet") as file:
                pq.write_table(pa.concat_tables(waiting), file)
            self._saved = time.monotonic()

    def _claim(self, settings: Mapping[str, object]) -> None:
        manifest = self._folder / _MANIFEST
        if manifest.exists() and any(self._parts()):
            try:
                earlier = dict(json.loads(manifest.read_bytes()))
            except (ValueError, TypeError):
                earlier = {}
            earlier.setdefault(WEIGHTS, settings[WEIGHTS])  # Release 0.1 did not record them.
            if changed := [name for name, value in settings.items() if earlier.get(name) != value]:
                raise InvalidArgumentError(
                    f"{self._folder} holds the results of a job with another {', '.join(changed)} "
                    f"(see its {_MANIFEST}); repeat that job to resume it, or choose a new folder"
                )
        else:
            foreign = (p.name for p in self._folder.iterdir() if not p.name.startswith((".", "_")))
            refuse_if(any(foreign), f"{self._folder} holds other files; name a new or empty folder")
        with self._whole_file(_MANIFEST) as file:
            file.write(json.dumps(settings, indent=2).encode())

    @contextmanager
    def _whole_file(self, name: str) -> Iterator[BinaryIO]:
        unfinished = self._folder / _UNFINISHED
        with unfinished.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(self._folder / name)
