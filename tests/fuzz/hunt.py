"""Hunt for model files that give anything but a result or an ArmnnError.

    python tests/fuzz/hunt.py --seconds 600 --findings found/ models/*.tflite models/*.onnx
    python tests/fuzz/hunt.py --atheris --generated --findings found/

Seeds may be of any format that armnn reads. Each finding is saved under its cause's name, and
the exit status is 1 if there are any. `--atheris` needs the package of that name.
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
import traceback
from pathlib import Path

import numpy as np

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("seeds", nargs="*", type=Path)
    parser.add_argument("--generated", action="store_true", help="add the generated TFLite cases")
    parser.add_argument("--atheris", action="store_true", help="let coverage guide the mutations")
    parser.add_argument("--findings", type=Path, required=True)
    parser.add_argument("--backends", default="CpuRef", type=lambda text: text.split(","))
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seconds-each", type=int, default=20)
    parser.add_argument("--megabytes", type=int, default=4096)
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def read_seeds(arguments):
    seeds = [path.read_bytes() for path in arguments.seeds]
    if arguments.generated:
        from support.tflite_cases import FAMILIES, Case

        seeds += [bytes(Case(name, arguments.seed)) for name in FAMILIES]
    return seeds or sys.exit("give some seed files, or --generated")


def outcome_of(content, backends):
    """Whether the model ran or was refused, or else the name of a fault."""
    from armnn import BackendError
    from support.mutation import exercise

    try:
        error = exercise(content, backends)
    except Exception as escaped:
        return fault_name("escaped", escaped)
    cause = error
    while cause and cause.__cause__:
        cause = cause.__cause__
    # A kernel that fails was handed a node that its operator's checks should have refused.
    if isinstance(error, BackendError) or isinstance(cause, MemoryError):
        return fault_name("unchecked", cause)
    return "refused" if error else "ran"


def fault_name(kind, error):
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{kind}-{type(error).__name__}-{Path(frame.filename).stem}-{frame.lineno}"


def serve(connection, arguments):
    """The worker, which a bad file may kill: past its time the alarm does."""
    resource.setrlimit(resource.RLIMIT_AS, (arguments.megabytes * 2**20,) * 2)
    while True:
        content = connection.recv_bytes()
        signal.alarm(arguments.seconds_each)
        connection.send(outcome_of(content, arguments.backends))
        signal.alarm(0)


def hunt_by_mutation(arguments):
    from support.mutation import Mutator

    mutators = [Mutator(seed) for seed in read_seeds(arguments)]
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
            is_late = worker.exitcode == -signal.SIGALRM
            outcome, worker = f"{'late' if is_late else 'crashed'}-{counts.total()}", None
        if outcome not in ("ran", "refused", *counts):
            (arguments.findings / outcome).write_bytes(content)
        counts[outcome] += 1
    for outcome, count in counts.most_common():
        print(f"{count:8} {outcome}")
    sys.exit(bool(counts.keys() - {"ran", "refused"}))


def hunt_with_atheris(arguments):
    import atheris

    with atheris.instrument_imports(include=["armnn", "armnn_tflite", "armnn_onnx"]):
        seeds = read_seeds(arguments)
        for seed in seeds:  # The readers are imported when they are first needed.
            outcome_of(seed, arguments.backends)

    def check(content):
        outcome = outcome_of(content, arguments.backends)
        assert outcome in ("ran", "refused"), outcome

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        flags = {
            "max_total_time": arguments.seconds,
            "timeout": arguments.seconds_each,
            "rss_limit_mb": arguments.megabytes,
            "seed": arguments.seed + 1,
            "artifact_prefix": f"{arguments.findings}/",
        }
        atheris.Setup([sys.argv[0], corpus, *(f"-{k}={v}" for k, v in flags.items())], check)
        atheris.Fuzz()


if __name__ == "__main__":
    chosen = parse_arguments()
    chosen.findings.mkdir(parents=True, exist_ok=True)
    (hunt_with_atheris if chosen.atheris else hunt_by_mutation)(chosen)
