"""Programs in C and C++ on compiled libraries: under AddressSanitizer, and on other CPUs."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import board
import numpy as np
import pytest

import armnn
from armnn_cpuacc.jit import machine
from armnn_cpuacc.jit.target import TARGETS, target
from armnn_cpuacc.library import features
from support.compiling import totals_network
from support.cpuacc import assert_matches_reference, build

HERE = Path(__file__).parent
FILTER = HERE.parents[1] / "examples" / "run_compiled.c"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-I.", "-L."]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
HOSTILE_NAME = 'model_x */ "\\\n??/ %s é'

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="it needs C and C++ compilers")
on_a_board = pytest.mark.skipif(bool(board.missing()), reason=board.missing())


def call(folder, *command, given=b"", status=0):
    ended = subprocess.run(command, cwd=folder, input=given, capture_output=True)
    assert ended.returncode == status, ended.stderr.decode(errors="replace")
    return ended.stderr if status else ended.stdout


def relu_network():
    network = armnn.Network()
    x = network.input(HOSTILE_NAME, (3,), np.int8, armnn.Quantization(0.25, -5))
    network.output("y", network.relu(x))
    return network


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """A folder with static libraries whose own C is sanitised too, and a plain shared one."""
    folder, tools = tmp_path_factory.mktemp("libraries"), tmp_path_factory.mktemp("tools")
    (tools / "cc").write_text(f'#!/bin/sh\nexec {shutil.which("cc")} {" ".join(SANITIZE)} "$@"\n')
    (tools / "cc").chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(tools), prepend=os.pathsep)
        shapes = {"ids": (1, range(2, 8193, 2))}
        armnn.compile_model(totals_network(), folder / "libtotals.a", name="totals", shapes=shapes)
        armnn.compile_model(relu_network(), folder / "libstatic.a", name="relu")
    armnn.compile_model(relu_network(), folder / "libshared.so", name="relu")
    return folder


def test_a_c_client_finds_every_promise_kept(libraries):
    call(
        libraries, "cc", "-std=gnu11", *STRICT, *SANITIZE, HERE / "client.c", "-ltotals", "-o", "c"
    )
    call(libraries, "./c")


@pytest.mark.parametrize("second", ["static", "shared"])
def test_a_cpp_client_links_two_models(libraries, second):
    linking = ["-ltotals", f"-l{second}", "-Wl,-rpath,$ORIGIN", "-o", second]
    call(libraries, "c++", "-std=c++17", *STRICT, *SANITIZE, HERE / "client.cpp", *linking)
    call(libraries, f"./{second}")


def test_a_shared_library_needs_only_libc_and_exports_only_its_interface(libraries):
    needed = re.findall(rb"NEEDED.*\[(.*)\]", call(libraries, "readelf", "-d", "libshared.so"))
    assert {b"libc.so.6"} <= set(needed) <= {b"libc.so.6", b"libpthread.so.0"}
    symbols = call(libraries, "nm", "-D", "--defined-only", "-j", "libshared.so").split()
    assert [name for name in symbols if not name.startswith(b"relu_")] == [b"armnn_library_name"]


def test_each_feature_of_each_target_is_checked_where_llvm_finds_it(tmp_path):
    for cpu in TARGETS.values():
        assert len(features.checks(cpu)) >= len(cpu.features)
    if platform.machine() == "x86_64":
        places = "".join(
            f"__get_cpuid_count({leaf}, {subleaf}, r, r + 1, r + 2, r + 3);"
            f"putchar(r[{word}] >> {bit} & 1);"
            for leaf, subleaf, word, bit in features.checks(target())
        )
        source = f"#include <cpuid.h>\n#include <stdio.h>\nunsigned r[4]; int main() {{{places}}}"
        call(tmp_path, "cc", "-x", "c", "-", given=source.encode())
        assert set(call(tmp_path, "./a.out")) == {1}


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="it needs QEMU on x86"
)
def test_an_older_x86_gets_an_error(tmp_path):
    armnn.compile_model(relu_network(), tmp_path / "libmodel.a", threads=1)
    call(tmp_path, "cc", *STRICT, FILTER, "-lmodel")
    assert call(tmp_path, "./a.out", given=bytes([200, 0, 9])) == bytes([251, 0, 9])
    for cpu in ["Nehalem", *["Haswell"] * (target().isa == "avx512")]:
        error = call(tmp_path, "qemu-x86_64", "-cpu", cpu, "./a.out", status=1)
        assert b"this CPU lacks a feature of the target" in error


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")
def test_the_guides_program_needs_no_file_and_gets_each_builds_weights(tmp_path):
    guide = (HERE.parents[1] / "docs" / "guides" / "ship.md").read_text(encoding="utf-8")
    (tmp_path / "main.c").write_text(re.search(r"```c\n(.*?)```", guide, re.DOTALL)[1])
    for score in (1, 2):  # Zig has a cache, which knows nothing of the file of weights.
        network = armnn.Network()
        first = network.split(network.input("image", (32 * 32 * 3,)), [10, 3062], 0)[0]
        network.output("scores", network.add(first, np.full(10, score, np.float32)))
        armnn.compile_model(network, tmp_path / "libmodel.a", target="x86-64-v3", threads=2)
        call(tmp_path, "cc", "-O2", "-static", *STRICT, "main.c", "libmodel.a", "-o", "main")
        assert float(call(tmp_path, "./main")) == score
    undefined = call(tmp_path, "nm", "-u", "-j", "libmodel.a").decode().split()
    assert "pthread_create" in undefined
    assert not [name for name in undefined if re.search("open|getenv|write|mmap", name)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")
@pytest.mark.parametrize("name", [name for name, each in TARGETS.items() if each.isa != "neon"])
def test_any_x86_target_compiles_and_runs_only_where_the_cpu_has_it(name, tmp_path):
    sketch, library = build("integer_depthwise_3x3"), tmp_path / "libmodel.so"
    armnn.compile_model(sketch, library, target=name)
    needed = set(TARGETS[name].features)
    if needed <= machine.features() and ("amx-int8" not in needed or machine.request_amx()):
        with armnn.load_compiled(library) as session:
            assert_matches_reference(sketch, session.run(sketch.feeds))
    else:
        with pytest.raises(armnn.BackendUnavailableError, match=f"feature of the target {name}"):
            armnn.load_compiled(library)


def check_on_a_pi5(folder, model, feeds, output):
    armnn.compile_model(model, folder / output, target="pi5", threads=(1, 2))
    zig = sys.executable, "-m", "ziglang", "cc", "-target", "aarch64-linux-gnu.2.17", "-O2", "-s"
    call(folder, *zig, "-I.", FILTER, output, "-Wl,-rpath,$ORIGIN", "-o", "filter")
    with armnn.load(model, ["CpuRef"]) as session:
        given = b"".join(feeds[name].tobytes() for name in session.inputs)
        expected = b"".join(array.tobytes() for array in session.run(feeds).values())
    qemu = "qemu-aarch64", "-L", board.debian(), "-cpu"
    for threads in "12":
        assert call(folder, *qemu, "cortex-a76", "filter", threads, given=given) == expected
    error = call(folder, *qemu, "cortex-a72", "filter", given=given, status=1)
    assert b"lacks a feature of the target pi5 (dotprod" in error


@on_a_board
def test_a_pi5_gives_the_same_bits_and_a_pi4_an_error(tmp_path):
    sketch = build("integer_depthwise_3x3")
    check_on_a_pi5(tmp_path, sketch, sketch.feeds, "libmodel.a")


@on_a_board
def test_a_pi5_gives_a_real_model_the_same_bits(corpus, tmp_path):
    model = corpus / "kws_dscnn_int8.tflite"
    check_on_a_pi5(tmp_path, model, dict(np.load(model.with_suffix(".inputs.npz"))), "libmodel.so")
    assert (tmp_path / "libmodel.so").stat().st_size < model.stat().st_size + 300 * 1024
    if platform.machine() != "aarch64":
        with pytest.raises(armnn.UnsupportedError, match="is for Linux on aarch64"):
            armnn.load_compiled(tmp_path / "libmodel.so")
