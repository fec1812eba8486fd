"""The GPUs of Arm boards, imitated on Oclgrind with the limits that their drivers report.

Run as `python -m support.gpuacc.boards NAME MODEL...`, in the environment that `environment` gives.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np

from armnn_gpuacc.device import Device
from armnn_gpuacc.device.programs import Programs
from support.loading import optimize, runtime


class Board(NamedTuple):
    compute_units: int
    work_group_size: int
    has_local_memory: bool
    dot_extension: str


BOARDS = {
    "Mali-G52": Board(2, 384, False, "cl_arm_integer_dot_product_int8"),
    "Mali-G610": Board(4, 1024, False, "cl_khr_integer_dot_product"),
    "Adreno-740": Board(6, 1024, True, ""),
}

# What Oclgrind lacks, as the extensions define it, and a division that is 2 units too small.
_BUILT_INS = """
int arm_dot_(char4 a, char4 b) { int4 x = convert_int4(a) * convert_int4(b); return x.x + x.y + x.z + x.w; }
#define arm_dot arm_dot_
#define dot_4x8packed_ss_int(a, b) arm_dot(as_char4(a), as_char4(b))
float rough_(float x) { return isnormal(x) ? as_float(as_int(x) - 2) : x; }
"""  # noqa: E501


def environment(name):
    return {
        "OCLGRIND_COMPUTE_UNITS": str(BOARDS[name].compute_units),
        "OCLGRIND_MAX_WGSIZE": str(BOARDS[name].work_group_size),
        "OCLGRIND_LOCAL_MEM_SIZE": str(2**15),
        "OCLGRIND_GLOBAL_MEM_SIZE": str(2**30),
    }


def imitate(name, patch=setattr):
    """Add the traits that Oclgrind has no setting for."""
    board, target, build = BOARDS[name], Device.target.fget, Programs._compile
    traits = {
        "is_gpu": True,
        "has_local_memory": board.has_local_memory,
        "exact_division": False,
        "extensions": frozenset([board.dot_extension]),
    }

    def compile_roughly(programs, source):
        exact = "#define ROUGH_QUOTIENT(a, b) ((a) / (b))"
        rough = source.replace(exact, "#define ROUGH_QUOTIENT(a, b) rough_((a) / (b))")
        return build(programs, _BUILT_INS + rough)

    patch(Device, "target", property(lambda device: attrs.evolve(target(device), **traits)))
    patch(Programs, "_compile", compile_roughly)
    patch(Programs, "_load", lambda *_: None)


def check(path):
    feeds, results = dict(np.load(path.with_suffix(".inputs.npz"))), []
    for backend in ("GpuAcc", "CpuRef"):
        with runtime().load_network(optimize(path, [backend])) as session:
            results.append(session.run(feeds))
    for actual, expected in zip(*(each.values() for each in results), strict=True):
        share = 0 if expected.dtype.kind != "f" else 0.02 if "hybrid" in path.name else 1e-4
        np.testing.assert_allclose(actual, expected, rtol=0, atol=share * abs(expected).max())


if __name__ == "__main__":
    imitate(sys.argv[1])
    for model in sys.argv[2:]:
        check(Path(model))
