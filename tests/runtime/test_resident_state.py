"""A cache that is a variable stays in its backend's memory, and is changed there in place."""

import pickle
import tracemalloc

import numpy as np
import pytest

import armnn
from armnn import InvalidArgumentError, ops

BACKENDS = ["CpuRef", "CpuAcc"]


def cache_network(also_gives=None):
    """Writes tokens of 4 features, and gives the cache's first three."""
    network = armnn.Network()
    new, start = network.input("new", (1, None, 4)), network.input("start", (1,), np.int32)
    cache = network.variable(np.zeros((1, 1, 3, 4), "f4"), name="cache", shape=(1, 1, None, 4))
    updated = network.apply(ops.CacheUpdate(), cache, new, start)
    network.assign(cache, updated)
    network.output("first", network.apply(ops.Slice.along(2, slice(0, 3), 4), updated))
    if also_gives:
        network.output("whole", {"before": cache, "after": updated}[also_gives])
    return network


def write(session, start, *values):
    new = np.repeat(np.float32(values), 4).reshape(1, -1, 4)
    results = session.run({"new": new, "start": np.array([start], np.int32)})
    return [each[0, 0, :, 0].tolist() for each in results.values()]


@pytest.mark.parametrize("backend", BACKENDS)
def test_it_is_kept_grown_copied_and_reset(backend):
    with armnn.load(cache_network(), [backend]) as session:
        assert write(session, 0, 1, 2) == [[1, 2, 0]]
        assert write(session, 2, 3) == [[1, 2, 3]]
        with pytest.raises(InvalidArgumentError, match=r"(index|position) 3 is out"):
            write(session, 3, 4)
        session.update_state(
            {"cache": np.pad(session.state["cache"], [(0, 0), (0, 0), (0, 2), (0, 0)])}
        )
        assert write(session, 2, 7, 8, 9) == [[1, 2, 7]]
        assert session.state["cache"][0, 0, :, 0].tolist() == [1, 2, 7, 8, 9]
        with pickle.loads(pickle.dumps(session)) as twin, session.clone() as fresh:
            assert write(twin, 0, 5) == [[5, 2, 7]]
            assert write(fresh, 0, 6) == [[6, 0, 0]]
        assert write(session, 1, 4) == [[1, 4, 7]]
        session.reset_state()
        assert write(session, 1, 4) == [[0, 4, 0]]


@pytest.mark.parametrize(("port", "whole"), [("before", [1, 0, 0]), ("after", [1, 2, 0])])
def test_a_cache_that_is_also_an_output_is_a_copy(port, whole):
    with armnn.load(cache_network(also_gives=port), ["CpuRef"]) as session:
        write(session, 0, 1)
        assert write(session, 1, 2) == [[1, 2, 0], whole]


def test_a_run_makes_no_copy_of_it():
    with armnn.load(cache_network(), ["CpuAcc"]) as session:
        session.update_state({"cache": np.zeros((1, 1, 2**20, 4), np.float32)})
        write(session, 0, 1)
        tracemalloc.start()
        assert write(session, 1, 2) == [[1, 2, 0]]
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak + session.memory.scratch_bytes + session.memory.arena_bytes < 2**20


def test_a_new_value_goes_straight_to_the_backend():
    with armnn.load(cache_network(), ["CpuAcc"]) as session:
        session.update_state({"cache": np.zeros((1, 1, 2**20, 4), np.float32)})
        write(session, 0, 1)
        session.update_state({"cache": np.ones((1, 1, 2**20, 4), np.float32)})
        tracemalloc.start()
        assert write(session, 1, 2) == [[1, 2, 1]]
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2**22
