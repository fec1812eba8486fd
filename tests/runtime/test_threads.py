"""Several networks at once, and how many cores one of them may use."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armnn
from armnn.backend.config import available_cpus
from support.networks import features, perceptron

# In a process of its own, so that no other test's threads are counted.
BUSY_THREADS = """
import json, sys, time
from pathlib import Path
import numpy as np
import armnn

def ticks():
    tasks = Path("/proc/self/task").iterdir()
    fields = {task.name: (task / "stat").read_text().rpartition(")")[2].split() for task in tasks}
    return {name: int(stat[11]) + int(stat[12]) for name, stat in fields.items()}

random = np.random.default_rng(0)
network = armnn.Network()
kernel = random.standard_normal((128, 3, 3, 128), np.float32)
network.output("y", network.conv2d(network.input("x", (1, 58, 58, 128)), kernel))
x = random.standard_normal((1, 58, 58, 128), np.float32)
with armnn.load(network, [sys.argv[1]], threads=int(sys.argv[2])) as session:
    np.save(sys.argv[3], session.run(x)["y"])
    time.sleep(0.3)  # BLAS's threads spin for a while after they start.
    before, start = ticks(), time.process_time()
    while time.process_time() < start + 0.6:
        session.run(x)
    print(json.dumps([now - before.get(name, 0) for name, now in ticks().items()]))
"""


@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_two_networks_of_one_runtime_keep_their_answers_apart(backend):
    """U12."""
    doubler = armnn.Network()
    x = doubler.input("x", (None, 32))
    doubler.output("y", doubler.add(x, x))
    with armnn.Runtime() as runtime:
        first, second = (
            runtime.load_network(armnn.optimize(network, [backend], runtime, threads=2))
            for network in (perceptron(), doubler)
        )
        inputs = [features(seed=seed) for seed in range(200)]

        def answers(session):
            return [session.run(each)["y"] for each in inputs]

        alone = {session: answers(session) for session in (first, second)}
        with ThreadPoolExecutor(2) as pool:
            for pair in [(first, second), (first, first)]:
                for session, results in zip(pair, pool.map(answers, pair), strict=True):
                    np.testing.assert_array_equal(results, alone[session])


@pytest.mark.skipif(available_cpus() < 2, reason="needs two CPUs")
@pytest.mark.parametrize("backend", ["CpuRef", "CpuAcc"])
def test_no_more_threads_work_than_were_asked_for(backend, tmp_path):
    """U13."""
    for threads in (1, 2):
        arguments = [backend, str(threads), tmp_path / f"{threads}.npy"]
        ticks = json.loads(
            subprocess.check_output([sys.executable, "-c", BUSY_THREADS, *arguments])
        )
        assert 1 <= sum(each > sum(ticks) / 20 for each in ticks) <= threads
    np.testing.assert_allclose(np.load(tmp_path / "1.npy"), np.load(tmp_path / "2.npy"), atol=1e-3)


def test_threads_that_run_without_a_pause_leave_others_their_turn(monkeypatch):
    monkeypatch.setattr("armnn._run.loaded_plan.available_cpus", lambda: 2)
    network = armnn.Network()
    network.output("y", network.tanh(network.input("x", (2**16,))))
    x, counts, done = np.ones(2**16, np.float32), [0] * 5, threading.Event()

    def serve(number):
        while not done.is_set():
            session.run(x, on_layer=lambda _: time.sleep(0.001))
            counts[number] += 1
            if sum(counts) >= 500:
                done.set()

    with armnn.load(network, ["CpuRef"]) as session, ThreadPoolExecutor(5) as threads:
        list(threads.map(serve, range(5)))
    assert min(counts) >= 20, counts
