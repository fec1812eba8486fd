"""armnn backends, and what the other commands do when a backend or plugin is amiss."""

import json
import subprocess
from pathlib import Path

import pytest

from support.cli.models import convnet

TUTORIAL = Path(__file__).parents[3] / "examples/tutorial_backend"
IMPOSTOR = """
import armnn
from armnn.backend import HostBackend

ARMNN_CONTRACT = 1

class Impostor(HostBackend):
    name = "CpuRef"

@armnn.hookimpl
def armnn_backends():
    return [Impostor]
"""
FAULTY_PLUGINS = {
    "broken": ("import a_missing_driver", "No module named 'a_missing_driver'"),
    "quitter": ("raise SystemExit('no licence')", "no licence"),
    "future": ("ARMNN_CONTRACT = 99", "written for contract 99"),
    "impostor": (IMPOSTOR, "'CpuRef' among its backends is already taken by 'cpuref'"),
}


@pytest.fixture
def plugins(install):
    (example,) = TUTORIAL.glob("*.py")
    install("example", example.read_text())
    for name, (source, _) in FAULTY_PLUGINS.items():
        install(name, source)


def test_u15_faulty_plugins_are_named_with_their_cause(armnn, plugins):
    lines = {line.split()[0]: line for line in armnn("backends").splitlines() if line}
    problems = {each["name"]: each["problem"] for each in armnn.json("backends")["plugins"]}
    for name, (_, cause) in FAULTY_PLUGINS.items():
        assert f"skipped: {problems[name]}" in lines[name]
        assert cause in problems[name]
    assert lines["CpuRef"].split() == ["CpuRef", "ready"]
    assert lines["Tutorial"].split() == ["Tutorial", "ready"]


def test_u15_the_example_backend_runs_beside_faulty_plugins(armnn, plugins):
    report = armnn.json("compare", convnet(), "--backends", "Tutorial,CpuRef", "--check")
    assert {layer["backend"] for layer in report["layers"]} == {"Tutorial", "CpuRef"}


def test_u15_a_missing_gpu_driver_is_explained_and_the_list_falls_back(armnn, install, tmp_path):
    # PyOpenCL's wheels find PoCL wherever the loader is pointed, so hide it at its entry.
    (tmp_path / "site/sitecustomize.py").write_text(
        "import pyopencl\npyopencl.get_platforms = list\n"
    )

    def run(*words):
        return subprocess.run([armnn.script, *words], capture_output=True, text=True)

    alone = run("inspect", convnet(), "--backends", "GpuAcc")
    assert alone.returncode == 2
    assert "OpenCL" in alone.stderr
    assert "install" in alone.stderr
    fallen_back = run("inspect", convnet(), "--backends", "GpuAcc,CpuRef", "--json")
    assert {node["backend"] for node in json.loads(fallen_back.stdout)["nodes"]} == {"CpuRef"}
    assert "GpuAcc   unavailable: " in run("backends").stdout
