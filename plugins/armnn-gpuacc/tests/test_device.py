"""Choosing a device, doing without one, and building programs for it."""

import subprocess
import sys
import warnings
from types import SimpleNamespace

import pyopencl as cl
import pytest

import armnn
from armnn.backend import DiskCache
from armnn_gpuacc.device import Device, choice
from armnn_gpuacc.device.programs import Programs
from armnn_gpuacc.lowering import source
from support.allocators import CountingAllocator
from support.gpuacc import fail_as_the_driver_does, load
from support.networks import check_perceptron, features, perceptron


def fake_device(name, kind, units=8, integrated=True, version="OpenCL 3.0"):
    return SimpleNamespace(
        name=name,
        type=getattr(cl.device_type, kind),
        version=version,
        available=True,
        compiler_available=True,
        host_unified_memory=integrated,
        max_compute_units=units,
        max_clock_frequency=1000,
    )


@pytest.fixture
def workstation(monkeypatch):
    """Five devices, on a platform that is listed twice, beside one that has none."""
    devices = [
        fake_device("Big CPU", "CPU", 256),
        fake_device("Integrated", "GPU", 96),
        fake_device("Card 1030", "GPU", 3, integrated=False),
        fake_device("Card 4090", "GPU", 64, integrated=False),
        fake_device("Antique", "GPU", 999, integrated=False, version="OpenCL 1.1"),
    ]
    platform = SimpleNamespace(name="Maker", version="3", get_devices=lambda: devices)
    empty = SimpleNamespace(name="Empty", version="3", get_devices=fail_as_the_driver_does)
    for device in devices:
        device.platform = platform
    opened = Device.open()
    monkeypatch.setattr(Device, "open", lambda: opened)
    monkeypatch.setattr(cl, "get_platforms", lambda: [empty, platform, platform])
    monkeypatch.delenv(choice.DEVICE_VARIABLE, raising=False)


@pytest.mark.parametrize(
    ("option", "variable", "name"),
    [
        (None, None, "Card 4090"),
        (None, "", "Card 4090"),
        (None, " 2\n", "Integrated"),
        (None, "CPU", "Big CPU"),
        (0, "cpu", "Card 4090"),
        ("1030", None, "Card 1030"),
        ("integ", None, "Integrated"),
    ],
)
def test_the_option_comes_before_the_variable_and_that_before_the_best_gpu(
    workstation, monkeypatch, option, variable, name
):
    if variable is not None:
        monkeypatch.setenv(choice.DEVICE_VARIABLE, variable)
    assert choice.choose(option).name == name


def test_a_device_that_is_not_there_gets_a_list_of_those_that_are(workstation):
    with pytest.raises(armnn.BackendUnavailableError, match=r"is '4'.*0: Card 4090.*3: Big CPU"):
        choice.choose(4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": 0.5}, "a number or a name"),
        ({"device": "no such card"}, "the OpenCL devices are 0: "),
        ({"queue": "mine"}, "pyopencl.CommandQueue, not str"),
        ({"memory_affinity": "blob"}, "'offset' or 'buffer'"),
        ({"devise": 0}, "no option 'devise'"),
    ],
)
def test_a_wrong_option_is_refused(options, message):
    with pytest.raises(armnn.InvalidArgumentError, match=message):
        load(perceptron(1), gpuacc=options)


def test_it_is_a_default_backend_only_on_a_real_gpu():
    (info,) = (each for each in armnn.Runtime().describe_backends() if each.name == "GpuAcc")
    assert (info.problem, info.is_default) == ("", Device.open().is_gpu)


def test_with_no_driver_it_says_what_to_install_and_the_next_backend_takes_over(monkeypatch):
    """U15."""
    monkeypatch.setattr(cl, "get_platforms", list)
    assert "GpuAcc" not in armnn.Runtime().backends
    with pytest.raises(armnn.BackendUnavailableError, match=r"no OpenCL.*pyopencl\[pocl\]"):
        armnn.load(perceptron(1), ["GpuAcc"])
    with armnn.load(perceptron(1), ["GpuAcc", "CpuRef"]) as session:
        check_perceptron(session.run(features()), features())
        assert {each.backend for each in session.placement} == {"CpuRef"}
        assert all("no OpenCL" in each.reason for each in session.placement)


def test_a_kernel_that_does_not_build_gives_the_log_and_leaks_nothing(monkeypatch):
    allocator = CountingAllocator()
    runtime = armnn.Runtime({"GpuAcc": allocator})
    with monkeypatch.context() as broken:
        broken.setattr(source, "read_source", lambda name: "#error a word from the compiler")
        with pytest.raises(armnn.UnsupportedError, match=r"(?s)does not build.*from the compiler"):
            load(perceptron(1), runtime)
    assert allocator.held == 0
    with load(perceptron(1), runtime) as session:
        check_perceptron(session.run(features()), features())


START = """
import numpy as np, armnn
from armnn_gpuacc.device.programs import Programs

compile_program = Programs._compile
Programs._compile = lambda *arguments: print("compiled") or compile_program(*arguments)
network = armnn.Network()
network.output("y", network.softmax(network.input("x", (4,))))
print(armnn.load(network, ["GpuAcc"]).run(np.ones(4, np.float32))["y"])
"""


def test_a_second_process_compiles_nothing_and_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch):
    """U16."""

    def start():
        return subprocess.check_output([sys.executable, "-c", START], text=True).splitlines()

    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    answer = "[0.25 0.25 0.25 0.25]"
    assert start() == ["compiled", answer]
    assert start() == [answer]
    (entry,) = (tmp_path / "gpuacc").iterdir()
    entry.write_bytes(half := entry.read_bytes()[: entry.stat().st_size // 2])
    assert start() == ["compiled", answer]
    assert len(entry.read_bytes()) > len(half)


@pytest.mark.filterwarnings("error")
def test_a_compilers_remarks_do_not_reach_the_user(tmp_path, monkeypatch):
    def remark_and_build(program, *arguments, build=cl.Program.build, **options):
        warnings.warn("Non-empty compiler output", cl.CompilerWarning, stacklevel=1)
        return build(program, *arguments, **options)

    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cl.Program, "build", remark_and_build)
    device = Device.open()
    assert Programs(device.context, device.info).build("kernel void idle() {}").num_kernels == 1


def test_a_binary_that_the_driver_no_longer_takes_is_rebuilt(tmp_path, monkeypatch):
    """U16."""
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(DiskCache, "get", lambda *_: b"the work of another compiler" * 9)
    device = Device.open()
    program = Programs(device.context, device.info).build("kernel void idle() {}")
    assert program.kernel_names == "idle"
    assert len(list((tmp_path / "gpuacc").iterdir())) == 1
