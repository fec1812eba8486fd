"""A backend for Add that notes who loads and runs it, and stops in mid-job until it may go on."""

import itertools
import os
import time
from pathlib import Path

import numpy as np

import armnn
from armnn.backend import HostBackend, Status

ARMNN_CONTRACT = 1
_RUNS_BEFORE_GATE = 30
_runs = itertools.count(1)


class Witness(HostBackend):
    name = "Witness"

    def validate_node(self, node):
        return Status()

    def configure_node(self, node, context):
        a, b, y = map(context.host, (*node.inputs, node.output))
        folder = Path(os.environ["WITNESS_FOLDER"])
        with (folder / "loads").open("a") as loads:
            print(os.getpid(), os.getppid(), file=loads)

        def run():
            np.add(a.array, b.array, out=y.array)
            count = next(_runs)
            if count == _RUNS_BEFORE_GATE // 2:
                time.sleep(1.1)  # After a second, a job saves what it has.
            if count == _RUNS_BEFORE_GATE:
                (folder / "gate" / str(os.getpid())).touch()
                while not (folder / "gate" / "open").exists():
                    time.sleep(0.02)

        return run


@armnn.hookimpl
def armnn_backends():
    return [Witness]
