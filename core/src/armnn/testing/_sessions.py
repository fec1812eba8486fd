"""Checks of loaded networks, each on a few of the cases that the backend takes."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from armnn.errors import BackendError, BackendUnavailableError, MemoryImportError
from armnn.graph import Array
from armnn.memory import ICustomAllocator, MemorySource, aligned_empty
from armnn.testing._bench import Bench, require_same
from armnn.testing._draft import Draft, Setting
from armnn.testing._outcome import DeclinedError, FaultError, require

_THREADS, _RUNS = 4, 10


def _outlives_its_twin(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft) as (first, _), first.clone() as second:
        first.run(draft.feeds())
        first.close()
        bench.require_right(draft, feeds := draft.feeds(), second.run(feeds))


def _shares_weights(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft) as (first, _):
        held = first.memory.weights_bytes
        with first.clone() as second:
            require(second.memory.weights_bytes == held, "a clone packed the weights again")


def _runs_layer_by_layer(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft) as (session, _):
        for on_layer in (lambda event: None, None):
            feeds = draft.feeds()
            bench.require_right(draft, feeds, session.run(feeds, on_layer=on_layer))


def _survives_exhaustion(bench: Bench, draft: Draft) -> None:
    """Each allocation fails in turn. The watch finds what a failure leaves allocated."""
    for failing in itertools.count():
        try:
            with bench.watched(draft, fail_at=failing) as (session, _):
                bench.require_right(draft, feeds := draft.feeds(), session.run(feeds))
                return
        except BackendError as error:
            require("as the check intends" in str(error), str(error))


class _Ledger(ICustomAllocator):
    def __init__(self) -> None:
        self.blocks: dict[int, Array] = {}

    def allocate(self, size: int, alignment: int) -> int:
        block = aligned_empty(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def free(self, address: int) -> None:
        require(self.blocks.pop(address, None) is not None, "it freed a block twice")

    def get_memory_source_type(self) -> MemorySource:
        return MemorySource.MALLOC


def _uses_custom_allocator(bench: Bench, draft: Draft) -> None:
    try:
        bench.new_backend(_Ledger())
    except BackendUnavailableError as refusal:
        require("refused the custom allocator" in str(refusal), str(refusal))
        raise DeclinedError(str(refusal).rpartition("allocator: ")[2]) from None
    runtime = bench.new_runtime(ledger := _Ledger())
    with runtime.load_network(bench.optimize(draft, runtime)) as session:
        bench.require_right(draft, feeds := draft.feeds(), session.run(feeds))
        require(ledger.blocks, "it accepted the allocator, and took its memory elsewhere")
    require(not ledger.blocks, f"{len(ledger.blocks)} blocks were never given back")


def _imports(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft, import_enabled=True) as (session, _):
        for _ in range(2):  # In new places each time, which finds addresses bound only once.
            feeds = {name: aligned_empty(x.shape, x.dtype) for name, x in draft.inputs.items()}
            out = {name: aligned_empty(y.shape, y.dtype) for name, y in draft.outputs.items()}
            for name, values in (originals := draft.feeds()).items():
                feeds[name][...] = values
            try:
                session.run(feeds, out)
            except MemoryImportError as refusal:
                raise DeclinedError(str(refusal)) from None
            bench.require_right(draft, originals, out)
            for name, values in originals.items():
                require_same(f"the caller's {name}", feeds[name], values)


def _serves_threads(bench: Bench, draft: Draft) -> None:
    work = [[draft.feeds() for _ in range(_RUNS)] for _ in range(_THREADS)]
    start = threading.Barrier(_THREADS)
    with bench.watched(draft) as (session, _), ThreadPoolExecutor(_THREADS) as pool:

        def run_all(batch: list[dict[str, Array]]) -> list[dict[str, Array]]:
            start.wait()
            return list(map(session.run, batch))

        results = list(pool.map(run_all, work))
    for feeds, result in zip(itertools.chain(*work), itertools.chain(*results), strict=True):
        bench.require_right(draft, feeds, result)


def _takes_any_thread_count(bench: Bench, draft: Draft) -> None:
    with bench.watched(draft, threads=3) as (session, _):
        bench.require_right(draft, feeds := draft.feeds(), session.run(feeds))


def _on_specimens(check: Callable[[Bench, Draft], None]) -> Callable[[Bench], None]:
    def run(bench: Bench) -> None:
        for case in bench.specimens:
            try:
                check(bench, Draft(case, Setting.ALONE))
            except FaultError as fault:
                raise FaultError(f"on {case.name}, {fault}") from fault

    return run


CHECKS: dict[str, Callable[[Bench], None]] = {
    "lifecycle, a session outlives its twin": _on_specimens(_outlives_its_twin),
    "lifecycle, a run can go layer by layer": _on_specimens(_runs_layer_by_layer),
    "memory, clones share weights": _on_specimens(_shares_weights),
    "memory, running out leaks nothing": _on_specimens(_survives_exhaustion),
    "memory, a custom allocator gets all back": _on_specimens(_uses_custom_allocator),
    "memory, the caller's arrays are used in place": _on_specimens(_imports),
    "threads, several share one session": _on_specimens(_serves_threads),
    "threads, any count gives the answer": _on_specimens(_takes_any_thread_count),
}
