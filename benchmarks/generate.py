"""`armnn_generate` beside onnxruntime-genai, on a folder from that library's model builder.

    python benchmarks/generate.py smollm2_q4 [--threads 8] [--gguf q4_0.gguf] [--write]

Each engine has a process of its own, so that its memory can be told, and they take turns. Every
prompt is new, so no cached prefix helps. On one thread, times are CPU time. With `--gguf`,
llama.cpp's `llama-bench` then times itself. On one thread that is scaled by its share of a core.
"""

import argparse
import json
import multiprocessing
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from engines import CPU_BACKENDS
from report import DOCS, replace_section, table
from timing import cpu_name

Engine = Callable[[list[int], int], Iterator[int]]
Maker = Callable[[Path, int], Engine]

_SETTLING_SECONDS = 0.3  # After its turn, an engine's threads spin for a while.
_TITLES = ("First token, ms", "Later tokens, ms", "Resident memory, MiB", "Peak memory, MiB")


class Round(NamedTuple):
    first_ms: float
    later_ms: float
    resident_mib: float
    peak_mib: float


def ours(folder: Path, threads: int) -> Engine:
    from armnn_generate import Generator

    generator = Generator(folder, CPU_BACKENDS, threads=threads)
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


def serve(make: Maker, given: argparse.Namespace, pipe: Connection) -> None:
    engine = make(given.folder, given.threads)
    clock = time.process_time if given.threads == 1 else time.perf_counter
    while prompt := pipe.recv():
        times = [clock()]
        times += (clock() for _ in engine(prompt, given.tokens))
        status = dict(re.findall(r"Vm(\w+):\s*(\d+)", Path("/proc/self/status").read_text()))
        later = (times[-1] - times[1]) / (len(times) - 2)
        sizes = (int(status[name]) / 1024 for name in ("RSS", "HWM"))
        pipe.send(Round(1e3 * (times[1] - times[0]), 1e3 * later, *sizes))


def race(makers: Sequence[Maker], given: argparse.Namespace, length: int) -> list[list[Round]]:
    """Each engine's rounds. The first of them loads its weights."""
    context, random = multiprocessing.get_context("spawn"), np.random.default_rng(0)
    rounds: dict[Connection, list[Round]] = {}
    for make in makers:
        pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(make, given, theirs), daemon=True).start()
        theirs.close()
        rounds[pipe] = []
    for _ in range(1 + given.rounds):
        prompt = random.integers(100, 10_000, length).tolist()
        for pipe, results in rounds.items():
            time.sleep(_SETTLING_SECONDS)
            pipe.send(prompt)
            results.append(pipe.recv())
    for pipe in rounds:
        pipe.send([])
    return list(rounds.values())


def llama_cpp(given: argparse.Namespace, length: int) -> list[str]:
    """Its two times, each with the better of its two ways of attention."""

    def least_ms(*test: object) -> float:
        options = ("-m", given.gguf, "-t", given.threads, "-fa", "0,1", "-r", 2, "-o", "json")
        before = np.array(os.times())
        printed = subprocess.check_output(["llama-bench", *map(str, (*options, *test))])
        *_, user, system, wall = np.array(os.times()) - before
        share = float(user + system) / float(wall) if given.threads == 1 else 1
        return share * min(float(each["avg_ns"]) for each in json.loads(printed)) / 1e6

    first = least_ms("-p", length, "-n", 0, "--no-warmup")
    later = least_ms("-p", 0, "-n", given.tokens, "-d", length) / given.tokens
    return [f"{first:.1f}", f"{later:.1f}", "", ""]


def reading_ms(size: int) -> float:
    """How long one thread takes merely to read this many bytes."""
    data, times = np.ones(size, np.uint8), []
    for _ in range(15):
        start = time.process_time()
        data.max()
        times.append(time.process_time() - start)
    return 1e3 * statistics.median(times)


def compare(given: argparse.Namespace, length: int) -> str:
    mine, other = (Round(*np.median(each[1:], 0)) for each in race((ours, peer), given, length))
    columns = {
        f"{length:,} tokens, and {given.tokens} new ones": _TITLES,
        "armnn": [f"{value:.1f}" for value in mine],
        "onnxruntime-genai": [f"{value:.1f}" for value in other],
        "Ratio": [f"{a / b:.2f}" for a, b in zip(mine, other, strict=True)],
    }
    if given.gguf:
        columns["llama.cpp"] = llama_cpp(given, length)
    text = table(list(columns), zip(*columns.values(), strict=True))
    if given.threads > 1 or length > min(given.prompts):
        return text
    size = sum(path.stat().st_size for path in given.folder.glob("*.onnx*"))
    least = reading_ms(size)
    return (
        f"{text}\n\nMerely reading the model's {size / 1e6:.0f} MB takes {least:.1f} ms, so a "
        f"later token reaches {least / mine.later_ms:.0%} of one core's memory bandwidth."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("threads", 1), ("tokens", 128), ("rounds", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--prompts", type=int, nargs="+", default=[128, 1920], help="lengths")
    parser.add_argument("--gguf", type=Path, help="the same model, for llama.cpp")
    parser.add_argument("--write", action="store_true", help="put the tables in the docs")
    given = parser.parse_args()
    # Compiling kernels, which happens once on a machine, takes memory that later runs do not.
    race([ours], argparse.Namespace(**vars(given) | {"rounds": 0, "tokens": 2}), 2)
    threads = "one thread" if given.threads == 1 else f"{given.threads} threads"
    tables = [compare(given, length) for length in given.prompts]
    text = "\n\n".join([f"On {threads} of {cpu_name()}:", *tables])
    print(text)
    if given.write:
        replace_section(DOCS / "generate.md", "speed" if given.threads == 1 else "threads", text)


if __name__ == "__main__":
    main()
