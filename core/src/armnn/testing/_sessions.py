"""Checks of loaded networks, each on a few of the cases that the backend takes."""

import itertools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from armnn.errors import BackendError, BackendUnavailableError, MemoryImportError
from armnn.graph import Array
from armnn.memory import ICustomAllocator, MemorySource, aligned_empty
from armnn.testing._case import CaseNetwork, Setting
from armnn.testing._harness import Harness
from armnn.testing._outcome import DeclinedError, FaultError, require
from armnn.testing._reference import require_same

_THREADS, _RUNS = 4, 10


def _outlives_its_twin(harness: Harness, network: CaseNetwork) -> None:
    with harness.watched(network) as (first, _), first.clone() as second:
        first.run(network.feeds())
        first.close()
        harness.check_run(second, network)


def _shares_weights(harness: Harness, network: CaseNetwork) -> None:
    with harness.watched(network) as (first, _):
        held = first.memory.weights_bytes
        with first.clone() as second:
            require(second.memory.weights_bytes == held, "a clone packed the weights again")


def _runs_layer_by_layer(harness: Harness, network: CaseNetwork) -> None:
    with harness.watched(network) as (session, _):
        for on_layer in (lambda event: None, None):
            feeds = network.feeds()
            harness.require_right(network, feeds, session.run(feeds, on_layer=on_layer))


def _survives_exhaustion(harness: Harness, network: CaseNetwork) -> None:
    """Each allocation fails in turn. The watch finds what a failure leaves allocated."""
    for failing in itertools.count():
        try:
            with harness.watched(network, fail_at=failing) as (session, _):
                harness.check_run(session, network)
                return
        except BackendError as error:
            require("as the check intends" in str(error), str(error))


class _RecordingAllocator(ICustomAllocator):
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


def _uses_custom_allocator(harness: Harness, network: CaseNetwork) -> None:
    try:
        harness.new_backend(_RecordingAllocator())
    except BackendUnavailableError as refusal:
        require("refused the custom allocator" in str(refusal), str(refusal))
        raise DeclinedError(str(refusal).rpartition("allocator: ")[2]) from None
    allocator = _RecordingAllocator()
    runtime = harness.new_runtime(allocator)
    with runtime.load_network(harness.optimize(network, runtime)) as session:
        harness.check_run(session, network)
        require(allocator.blocks, "it accepted the allocator, and took its memory elsewhere")
    require(not allocator.blocks, f"{len(allocator.blocks)} blocks were never given back")


def _imports(harness: Harness, network: CaseNetwork) -> None:
    with harness.watched(network, import_enabled=True) as (session, _):
        for _ in range(2):  # In new places each time, which finds addresses bound only once.
            feeds = {name: aligned_empty(x.shape, x.dtype) for name, x in network.inputs.items()}
            out = {name: aligned_empty(y.shape, y.dtype) for name, y in network.outputs.items()}
            originals = network.feeds()
            for name, values in originals.items():
                feeds[name][...] = values
            try:
                session.run(feeds, out)
            except MemoryImportError as refusal:
                raise DeclinedError(str(refusal)) from None
            harness.require_right(network, originals, out)
            for name, values in originals.items():
                require_same(f"the caller's {name}", feeds[name], values)


def _serves_threads(harness: Harness, network: CaseNetwork) -> None:
    work = [[network.feeds() for _ in range(_RUNS)] for _ in range(_THREADS)]
    start = threading.Barrier(_THREADS)
    with harness.watched(network) as (session, _), ThreadPoolExecutor(_THREADS) as pool:

        def run_all(batch: list[dict[str, Array]]) -> list[dict[str, Array]]:
            start.wait()
            return list(map(session.run, batch))

        results = list(pool.map(run_all, work))
    for feeds, result in zip(itertools.chain(*work), itertools.chain(*results), strict=True):
        harness.require_right(network, feeds, result)


def _takes_any_thread_count(harness: Harness, network: CaseNetwork) -> None:
    with harness.watched(network, threads=3) as (session, _):
        harness.check_run(session, network)


def _on_passing_cases(check: Callable[[Harness, CaseNetwork], None]) -> Callable[[Harness], None]:
    def run(harness: Harness) -> None:
        for case in harness.passing_cases:
            try:
                check(harness, CaseNetwork(case, Setting.ALONE))
            except FaultError as fault:
                raise FaultError(f"on {case.name}, {fault}") from fault

    return run


_CHECKS = {
    "lifecycle, a session outlives its twin": _outlives_its_twin,
    "lifecycle, a run can go layer by layer": _runs_layer_by_layer,
    "memory, clones share weights": _shares_weights,
    "memory, running out leaks nothing": _survives_exhaustion,
    "memory, a custom allocator gets all back": _uses_custom_allocator,
    "memory, the caller's arrays are used in place": _imports,
    "threads, several share one session": _serves_threads,
    "threads, any count gives the answer": _takes_any_thread_count,
}
CHECKS = {title: _on_passing_cases(check) for title, check in _CHECKS.items()}
