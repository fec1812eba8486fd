"""`armnn_generate` beside onnxruntime-genai, on a folder from that library's model builder.

    python benchmarks/generate.py smollm2_q4 [--threads 8] [--prompt 1920]

Each engine has a process of its own, so that its memory can be told, and they take turns. Every
prompt is new, so no cached prefix helps. On one thread, times are CPU time.
"""

import argparse
import json
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from report import table
from timing import cpu_name

Engine = Callable[[list[int], int], Iterator[int]]


class Round(NamedTuple):
    first_ms: float
    later_ms: float
    resident_mib: float
    peak_mib: float


def ours(folder: Path, threads: int) -> Engine:
    from armnn_generate import Generator

    generator = Generator(folder, ["CpuAcc", "CpuRef"], threads)
    return lambda prompt, count: generator.tokens(prompt, count, stop=())


def peer(folder: Path, threads: int) -> Engine:
    import onnxruntime_genai as genai

    config, session = genai.Config(str(folder)), {"intra_op_num_threads": threads}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
    model = genai.Model(config)

    def tokens(prompt: list[int], count: int) -> Iterator[int]:
        parameters, length = genai.GeneratorParams(model), len(prompt) + count
        parameters.set_search_options(min_length=length, max_length=length, do_sample=False)
        generator = genai.Generator(model, parameters)
        generator.append_tokens(prompt)
        for _ in range(count):
            generator.generate_next_token()
            yield generator.get_next_tokens()[0]

    return tokens


def serve(
    start: Callable[[Path, int], Engine], given: argparse.Namespace, pipe: Connection
) -> None:
    engine = start(given.folder, given.threads)
    clock = time.process_time if given.threads == 1 else time.perf_counter
    while prompt := pipe.recv():
        times = [clock()]
        times += (clock() for _ in engine(prompt, given.tokens))
        status = dict(re.findall(r"Vm(\w+):\s*(\d+)", Path("/proc/self/status").read_text()))
        later = (times[-1] - times[1]) / (len(times) - 2)
        sizes = (int(status[name]) / 1024 for name in ("RSS", "HWM"))
        pipe.send(Round(1e3 * (times[1] - times[0]), 1e3 * later, *sizes))


def reading_ms(size: int) -> float:
    """How long one thread takes merely to read this many bytes."""
    data, times = np.ones(size, np.uint8), []
    for _ in range(15):
        start = time.process_time()
        data.max()
        times.append(time.process_time() - start)
    return 1e3 * statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("threads", 1), ("prompt", 128), ("tokens", 128), ("rounds", 7)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given, context, random = (
        parser.parse_args(),
        multiprocessing.get_context("spawn"),
        np.random.default_rng(0),
    )
    pipes = [context.Pipe() for _ in range(2)]
    for start, (_, theirs) in zip((ours, peer), pipes, strict=True):
        context.Process(target=serve, args=(start, given, theirs), daemon=True).start()
        theirs.close()
    rounds: list[list[Round]] = [[], []]
    for _ in range(1 + given.rounds):  # The first warms up.
        prompt = random.integers(100, 10_000, given.prompt).tolist()
        for (pipe, _), results in zip(pipes, rounds, strict=True):
            pipe.send(prompt)
            results.append(pipe.recv())
    for pipe, _ in pipes:
        pipe.send([])
    mine, other = (Round(*np.median(results[1:], axis=0)) for results in rounds)

    print(f"{cpu_name()}, {given.threads} threads, {given.prompt} + {given.tokens} tokens\n")
    titles = ("First token, ms", "Later tokens, ms", "Resident memory, MiB", "Peak memory, MiB")
    rows = zip(titles, mine, other, strict=True)
    cells = ([title, f"{a:.1f}", f"{b:.1f}", f"{a / b:.2f}"] for title, a, b in rows)
    print(table(["", "armnn", "onnxruntime-genai", "Ratio"], cells))
    size = sum(path.stat().st_size for path in given.folder.glob("*.onnx*"))
    least = reading_ms(size)
    print(f"\nOne thread reads the model's {size / 1e6:.0f} MB in {least:.1f} ms, ", end="")
    print(f"which is {least / mine.later_ms:.0%} of a later token's time.")


if __name__ == "__main__":
    main()
