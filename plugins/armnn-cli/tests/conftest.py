import json
import os
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

from armnn_cli.main import main


class Command:
    """The armnn command, in this process. Each method checks the exit status."""

    script = str(Path(sysconfig.get_path("scripts"), "armnn"))

    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, *words, status=0):
        found = main(list(map(str, words)))
        out, self.err = self._capsys.readouterr()
        assert found == status, out + self.err
        return out

    def json(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status), parse_constant=pytest.fail)

    def refusal(self, *words):
        assert self(*words, status=2) == ""
        assert self.err.count("armnn: error: ") == 1
        assert "Traceback" not in self.err
        return self.err

    def result(self, model, *words):
        """The model's first output, with `words` after --input."""
        report = self.json("run", model, "--backends", "CpuRef", "--input", *words)
        first, *_ = report["outputs"].values()
        return np.array(first["values"], first["dtype"])


@pytest.fixture
def armnn(capsys, tmp_path, monkeypatch):
    """The command, in an empty folder whose name has spaces and accents."""
    (folder := tmp_path / "mes données (1)").mkdir()
    monkeypatch.chdir(folder)
    return Command(capsys)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a plugin from its source, for this process and those that it starts."""
    (site := tmp_path / "site").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    modules = []

    def install(name, source):
        modules.append(f"{name}_plugin")
        (site / f"{name}_plugin.py").write_text(source)
        (metadata := site / f"{name}-1.dist-info").mkdir()
        (metadata / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[armnn]\n{name} = {name}_plugin\n")
        monkeypatch.syspath_prepend(site)

    yield install
    for name in modules:
        sys.modules.pop(name, None)
