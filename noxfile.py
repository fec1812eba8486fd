"""Lint, types, the manual, wheels and benchmarks. The tests are tox's."""

import os
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.reuse_existing_virtualenvs = True
nox.options.sessions = ["lint", "types", "docs"]

MEMBERS = ["core", *sorted(map(str, Path("plugins").iterdir()))]
PREPARE = Path("../shared/models/prepare.py")


def install(session: nox.Session, *groups: str) -> None:
    """The workspace, editable, with these dependency groups."""
    members = (flag for member in MEMBERS for flag in ("-e", member))
    session.install(*members, *(f"--group={group}" for group in groups))


def corpus(session: nox.Session) -> str:
    if folder := os.environ.get("ARMNN_CORPUS"):
        return folder
    if not PREPARE.exists():
        session.error("there is no model corpus; give a folder and its models' names after --")
    session.run("uv", "run", "--script", PREPARE, ".corpus", external=True)
    return ".corpus"


@nox.session
def lint(session: nox.Session) -> None:
    """Ruff on all code, and the rules on what may import what."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports")


@nox.session
def types(session: nox.Session) -> None:
    """Mypy on the source."""
    install(session, "lint", "test")
    session.run("mypy", *(f"{member}/src" for member in MEMBERS))
    session.run("mypy", "benchmarks")
    session.run("mypy", *Path("examples").glob("*.py"), *Path("examples").glob("*/armnn_*"))


@nox.session
def docs(session: nox.Session) -> None:
    """The manual as a site, in site/. A link to a page or heading that is not there fails it."""
    session.install("--group=docs")
    session.run("mkdocs", "build")


@nox.session(python=False)
def build(session: nox.Session) -> None:
    """A wheel of each distribution, in dist/."""
    for member in MEMBERS:
        session.run("uv", "build", "--wheel", member, "--out-dir", "dist")


@nox.session
def benchmark(session: nox.Session) -> None:
    """CpuAcc beside its peers. With no arguments it runs the corpus, and updates the docs."""
    arguments = session.posargs or [corpus(session), "--write"]
    install(session, "peers")
    session.install("--no-deps", "openvino")  # Its only other need is its telemetry.
    session.run("python", "benchmarks/cpu.py", *arguments)


@nox.session
def arm_benchmark(session: nox.Session) -> None:
    """Cycles on emulated Arm boards. With no arguments it runs the corpus, and updates the docs."""
    arguments = session.posargs or [corpus(session), "--write"]
    install(session, "peers")
    session.run("python", "benchmarks/arm.py", *arguments)


@nox.session
def x86_benchmark(session: nox.Session) -> None:
    """CpuAcc beside OpenVINO with AVX2 or AMX: `-- avx2|int8 FOLDER [--write]`."""
    install(session, "peers")
    session.install("--no-deps", "openvino")
    session.run("python", "benchmarks/x86.py", *session.posargs)


@nox.session
def startup_benchmark(session: nox.Session) -> None:
    """The time to a first answer, and compiled libraries: `[-- --write]`."""
    install(session, "peers")
    folder = corpus(session)
    session.run("python", "benchmarks/startup.py", folder, *session.posargs)
    session.run("python", "benchmarks/compiled.py", folder, *session.posargs)


@nox.session
def sizes_benchmark(session: nox.Session) -> None:
    """CpuAcc beside ONNX Runtime on sizes that change: `-- CORPUS STREAMS [--write]`."""
    install(session, "peers")
    session.run("python", "benchmarks/sizes.py", *session.posargs)


@nox.session
def gpu_benchmark(session: nox.Session) -> None:
    """GpuAcc beside PyTorch on an NVIDIA card: `nox -s gpu_benchmark [-- --write]`."""
    install(session, "peers")
    session.install("torch", "torchvision", "timm")
    session.run("python", "benchmarks/gpu.py", *session.posargs)


@nox.session
def soak(session: nox.Session) -> None:
    """Many loads and runs on each accelerated backend, watching memory."""
    install(session)
    session.install("pyopencl[pocl]")
    session.run("python", "benchmarks/soak.py", *session.posargs)
