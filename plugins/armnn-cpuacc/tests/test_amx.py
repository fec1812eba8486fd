"""The AMX kernels give the reference's bits. No emulator has AMX, so C stands in for it."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import attrs
import pytest
from llvmlite import ir

from armnn_cpuacc.integer.kernels import amx
from armnn_cpuacc.jit import cache, workers
from armnn_cpuacc.jit.target import target, targeting
from armnn_cpuacc.jit.value import builder
from support import cpuacc
from support.cpuacc import assert_matches_reference, build
from support.cpuacc.guarded import run_guarded

WORD = ir.IntType(64)


@pytest.fixture
def imitation(tmp_path, monkeypatch):
    """A library whose functions the kernels call in place of AMX's instructions."""
    if not target().has("avx512vnni") or not shutil.which("cc"):
        pytest.skip("it needs a C compiler, and AVX-512 VNNI for the rest of each kernel")
    source = Path(cpuacc.__file__).with_name("amx.c")
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", tmp_path / "amx.so"], check=True)
    library = ctypes.CDLL(tmp_path / "amx.so")

    def as_word(operand):
        if isinstance(operand, int):
            return WORD(operand)
        return operand if operand.type == WORD else builder().ptrtoint(operand, WORD)

    def call(name, *operands):
        address = ctypes.cast(getattr(library, name), ctypes.c_void_p).value
        kind = ir.FunctionType(ir.VoidType(), [WORD] * len(operands)).as_pointer()
        builder().call(builder().inttoptr(WORD(address), kind), list(map(as_word, operands)))

    monkeypatch.setattr(amx, "_instruction", call)
    # This code holds addresses of this process, so no other may compile it or find it cached.
    monkeypatch.setattr(workers, "available_cpus", lambda: 1)
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_addresses", {})
    with targeting(attrs.evolve(target(), features=(*target().features, "amx-int8"))):
        yield library


def test_layers_in_tile_registers_have_the_bits_of_the_reference(imitation):
    sketch = build("integer_convolutions_that_fill_tile_registers")
    for threads in (1, 3):
        assert_matches_reference(sketch, run_guarded(sketch, sketch.feeds, threads=threads))
    assert ctypes.c_long.in_dll(imitation, "products").value
