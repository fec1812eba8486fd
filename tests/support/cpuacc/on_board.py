"""The part of the boards' tests that runs on the board: `python -m ... RESULTS NAME...`."""

import pickle
import sys
from pathlib import Path

import numpy as np

import armnn
from support.cpuacc import CASES, build
from support.cpuacc.guarded import Guarded, load_on

IN_HALVES = " in halves"  # After the name of a case.


def inputs_of(model):
    return dict(np.load(Path(model).with_suffix(".inputs.npz")))


def run(name):
    """Run a kernel's case before a guard page, or a model's file as a user would."""
    if (case := name.removesuffix(IN_HALVES)) in CASES:
        sketch, options = build(case), {"fp16_arithmetic": name != case}
        with load_on(Guarded, sketch, backend_options=options, threads=1) as session:
            return session.run(sketch.feeds)
    with armnn.load(name, ["CpuAcc"], threads=2) as session:
        return session.run(inputs_of(name))


if __name__ == "__main__":
    path, *names = sys.argv[1:]
    device = next(x.device for x in armnn.Runtime().describe_backends() if x.name == "CpuAcc")
    Path(path).write_bytes(pickle.dumps((device, {name: run(name) for name in names})))
