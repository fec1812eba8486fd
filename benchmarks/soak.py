"""Load, run and unload many times on each accelerated backend, and fail if memory grows."""

import argparse
import gc
import itertools
import re
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import FrameType

import numpy as np
from report import table

import armnn
from armnn.graph import Array
from armnn_generate import Generator

_MOST_GROWTH_MIB = 4
_THREADS = 8
_LONGEST_PROMPT = 16


def small_cnn() -> tuple[armnn.Network, Array]:
    random, network = np.random.default_rng(0), armnn.Network()
    x = network.input("image", (1, "height", "width", 3))
    x = network.relu(network.conv2d(x, random.normal(size=(32, 3, 3, 3)), padding="same"))
    y = network.depthwise_conv2d(x, random.normal(size=(32, 3, 3, 1)), padding="same")
    x = network.mean(network.max_pool(network.add(x, y), 2), (1, 2))
    network.output("scores", network.fully_connected(x, random.normal(size=(10, 32))))
    return network, random.random((1, 16, 16, 3), np.float32)


def resident_mib() -> float:
    gc.collect()
    return int(re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def growth_mib(step: Callable[[], object], count: int) -> float:
    """Over `count` steps, after a tenth as many have filled the caches."""
    for _ in range(count // 10 + 1):
        step()
    before = resident_mib()
    for _ in range(count):
        step()
    return resident_mib() - before


class Soak:
    def __init__(self, backend: str) -> None:
        self.backend, (self.network, self.image) = backend, small_cnn()
        self._folder = tempfile.TemporaryDirectory()
        armnn.save_network(self.network, path := Path(self._folder.name, "model.armnn"))
        models: list[armnn.Network | Path] = [self.network, path]  # A file has stored plans.
        self._models = itertools.cycle(models)
        with self.load() as session:
            self.expected = session.run(self.image)["scores"]

    def load(self) -> armnn.Session:
        return armnn.load(next(self._models), [self.backend], threads=2)

    def check(self, session: armnn.Session) -> None:
        if not np.array_equal(session.run(self.image)["scores"], self.expected):
            raise AssertionError(f"{self.backend} changed its answer")

    def cycle(self) -> None:
        with self.load() as session:
            self.check(session)

    def close_under_threads(self) -> None:
        session, running = self.load(), threading.Barrier(_THREADS + 1)

        def run_until_closed(_: int) -> None:
            running.wait()
            try:
                while True:
                    self.check(session)
            except armnn.InvalidArgumentError as error:
                if "closed" not in str(error):
                    raise

        with ThreadPoolExecutor(_THREADS) as threads:
            outcomes = threads.map(run_until_closed, range(_THREADS))
            running.wait()
            time.sleep(0.02)
            session.close()
            list(outcomes)

    def interrupt(self, session: armnn.Session, delay: float) -> None:
        """Ctrl-C at some point of a run, and then a run that must be right."""

        def press(number: int, frame: FrameType | None) -> None:
            raise KeyboardInterrupt

        signal.signal(signal.SIGALRM, press)
        try:
            signal.setitimer(signal.ITIMER_REAL, delay, 1)  # Again, should a finaliser swallow it.
            while True:
                session.run(self.image * 2)
        except KeyboardInterrupt:
            signal.setitimer(signal.ITIMER_REAL, 0)
        self.check(session)

    def resize(self, session: armnn.Session, height: int, width: int) -> None:
        """A run at some other size, and then one that must be right."""
        session.run(np.ones((1, height, width, 3), np.float32))
        self.check(session)

    def growths(self, cycles: int, runs: int) -> list[float]:
        delays, sides = np.random.default_rng(0), np.random.default_rng(1)
        with self.load() as session:
            return [
                growth_mib(self.cycle, cycles),
                growth_mib(lambda: self.check(session), runs),
                growth_mib(lambda: self.resize(session, *sides.integers(2, 80, 2)), runs // 10),
                growth_mib(self.close_under_threads, cycles // 20),
                growth_mib(lambda: self.interrupt(session, delays.uniform(1e-4, 2e-3)), cycles),
            ]


def growth_over_replies(source: str, backend: str, count: int) -> float:
    """Prompts of any length, each followed by one whose reply must stay the same."""
    random = np.random.default_rng(0)
    with Generator(source, [backend], threads=2, bits=4) as generator:

        def reply(prompt: Iterable[int]) -> list[int]:
            return list(generator.tokens(prompt, max_tokens=3, stop=()))

        reply(range(_LONGEST_PROMPT))
        expected = reply([5, 6])

        def step() -> None:
            reply(random.integers(7, 200, random.integers(1, _LONGEST_PROMPT)).tolist())
            if reply([5, 6]) != expected:
                raise AssertionError(f"{backend} changed its reply")

        return growth_mib(step, count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["CpuAcc", "GpuAcc"])
    parser.add_argument("--cycles", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=100_000)
    parser.add_argument("--language-model", default="hf://HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()
    results = {name: Soak(name).growths(args.cycles, args.runs) for name in args.backends}
    for name, row in results.items():
        row.append(growth_over_replies(args.language_model, name, args.cycles // 20))
    header = [
        "Growth of resident memory (MiB)",
        f"{args.cycles:,} cycles of load, run and unload",
        f"{args.runs:,} runs",
        f"{args.runs // 10:,} changes of size",
        f"{args.cycles // 20:,} closes under {_THREADS} threads",
        f"{args.cycles:,} interrupts",
        f"{args.cycles // 10:,} replies of a language model",
    ]
    print(table(header, ([name, *(f"{x:.1f}" for x in row)] for name, row in results.items())))
    if max(map(max, results.values())) > _MOST_GROWTH_MIB:
        sys.exit(f"memory grew by more than {_MOST_GROWTH_MIB} MiB")


if __name__ == "__main__":
    main()
