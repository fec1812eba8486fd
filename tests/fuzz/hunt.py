"""Hunt for model files that give anything but a result or an ArmnnError.

    python tests/fuzz/hunt.py --findings found/ --seconds 600 models/*.tflite models/*.onnx
    python tests/fuzz/hunt.py --findings found/ --generated tflite onnx --saved --atheris

Seeds may be of any format that armnn reads. A file of each kind of fault is kept, and the exit
status is 1 if there are any.
"""

import argparse
import collections
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

# The project is imported inside the functions, so that atheris can instrument it first.


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("seeds", nargs="*", type=Path)
    kinds = ["tflite", "onnx", "language"]
    add("--generated", nargs="+", choices=kinds, default=[], help="add test models")
    add("--open", action="store_true", help="leave the generated ONNX models' sizes open")
    add("--saved", action="store_true", help="turn each seed into a saved network")
    add("--atheris", action="store_true", help="let coverage guide the mutations")
    add("--findings", type=Path, required=True, help="the folder for files that show a fault")
    add("--backends", default="CpuRef", type=lambda text: text.split(","))
    add("--seconds", type=int, default=60)
    add("--seconds-each", type=int, default=20, help="the cap on one file's processor time")
    add("--megabytes", type=int, default=4096, help="the cap on memory")
    add("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if "language" in arguments.generated and (arguments.atheris or arguments.saved):
        parser.error("language models are folders, which go with neither --atheris nor --saved")
    return arguments


def read_seeds(arguments):
    from support import onnx_cases, tflite_cases
    from support.folder_mutation import packed_folder
    from support.language_models import ARCHITECTURES
    from support.mutation import with_open_sizes
    from support.tree_mutation import as_saved

    seeds = [path.read_bytes() for path in arguments.seeds]
    if "tflite" in arguments.generated:
        seeds += [bytes(tflite_cases.Case(name, arguments.seed)) for name in tflite_cases.FAMILIES]
    if "onnx" in arguments.generated:
        for name in onnx_cases.FAMILIES:
            models = (onnx_cases.generate(name, 5 * arguments.seed + n)[0] for n in range(5))
            if arguments.open:
                models = map(with_open_sizes, models)
            seeds += [model.SerializeToString() for model in models]
    if "language" in arguments.generated:
        seeds += [packed_folder(name, bits) for name in ARCHITECTURES for bits in (None, 4)]
    if arguments.saved:
        seeds = list(filter(None, map(as_saved, seeds)))
    return seeds or sys.exit("give some seed files, or --generated")


def serve(connection, arguments):
    """The worker, which a bad file may kill. A timer does if it spins, and an alarm if it waits."""
    from support.mutation import outcome_of

    resource.setrlimit(resource.RLIMIT_AS, (arguments.megabytes * 2**20,) * 2)
    while True:
        content = connection.recv_bytes()
        signal.setitimer(signal.ITIMER_PROF, arguments.seconds_each)
        signal.alarm(10 * arguments.seconds_each)
        connection.send(outcome_of(content, arguments.backends))


def hunt_by_mutation(arguments):
    from support.mutation import HARMLESS, mutators_of

    mutators = [each for seed in read_seeds(arguments) for each in mutators_of(seed)]
    rng, counts = np.random.default_rng(arguments.seed), collections.Counter()
    deadline, worker = time.monotonic() + arguments.seconds, None
    while time.monotonic() < deadline:
        if worker is None:
            ours, theirs = multiprocessing.Pipe()
            worker = multiprocessing.Process(target=serve, args=(theirs, arguments), daemon=True)
            worker.start()
            theirs.close()
        content = mutators[rng.integers(len(mutators))].mutate(rng)
        ours.send_bytes(content)
        try:
            outcome = ours.recv()
        except EOFError:
            worker.join()
            is_late = -worker.exitcode in (signal.SIGPROF, signal.SIGALRM)
            outcome, worker = f"{'late' if is_late else 'crashed'}-{counts.total()}", None
        if outcome not in (*HARMLESS, *counts):
            (arguments.findings / outcome).write_bytes(content)
        counts[outcome] += 1
    for outcome, count in counts.most_common():
        print(f"{count:8} {outcome}")
    sys.exit(bool(counts.keys() - HARMLESS))


def hunt_with_atheris(arguments):
    import atheris

    with atheris.instrument_imports(include=["armnn", "armnn_tflite", "armnn_onnx"]):
        from support.mutation import HARMLESS, outcome_of
        from support.tree_mutation import resealed

        seeds = read_seeds(arguments)
        for seed in seeds[:: max(len(seeds) // 20, 1)]:  # A reader is imported when it is needed.
            outcome_of(seed, arguments.backends)

    def check(content):
        outcome = outcome_of(content, arguments.backends)
        assert outcome in HARMLESS, outcome

    def mutate(content, _most_bytes, _seed):
        """These formats are full of offsets, which a change of length would all spoil."""
        return resealed(atheris.Mutate(content, len(content)))

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        flags = {
            "max_total_time": arguments.seconds,
            "timeout": 10 * arguments.seconds_each,
            "rss_limit_mb": arguments.megabytes,
            "seed": arguments.seed + 1,
            "artifact_prefix": f"{arguments.findings}/",
        }
        command = [sys.argv[0], corpus, *(f"-{flag}={value}" for flag, value in flags.items())]
        atheris.Setup(command, check, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    chosen = parse_arguments()
    chosen.findings.mkdir(parents=True, exist_ok=True)
    (hunt_with_atheris if chosen.atheris else hunt_by_mutation)(chosen)
