"""What each distribution says of itself is true."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import armnn

ROOT = Path(__file__).parents[1]
MEMBERS = [ROOT / "core", *sorted((ROOT / "plugins").iterdir())]


def project_of(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def name_of(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def imported_by(folder):
    for path in (folder / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize("folder", MEMBERS, ids=lambda folder: folder.name)
def test_it_declares_what_it_imports_with_a_lower_bound(folder):
    project = project_of(folder)
    extras = project.get("optional-dependencies", {}).values()
    requirements = [each for group in (project["dependencies"], *extras) for each in group]
    assert [each for each in project["dependencies"] if not re.search("[>~]=", each)] == []
    makers, declared = packages_distributions(), set(map(name_of, requirements))
    ours = {path.name for path in (folder / "src").iterdir()} | {"armnn"}
    undeclared = [
        module
        for module in set(imported_by(folder)) - ours - sys.stdlib_module_names
        if declared.isdisjoint(map(name_of, makers.get(module, [module])))
    ]
    assert undeclared == []


@pytest.mark.parametrize("folder", [ROOT, *MEMBERS], ids=lambda folder: folder.name)
def test_it_has_the_licence_a_readme_classifiers_and_the_cores_version(folder):
    project = project_of(folder)
    assert (folder / project["license-files"][0]).read_text() == (ROOT / "LICENSE").read_text()
    assert (folder / project["readme"]).is_file() and project["classifiers"]
    assert project["version"] == armnn.__version__
    if folder.parent.name == "plugins":
        assert f"armnn-core~={armnn.__version__}" in project["dependencies"]


def test_the_changelog_starts_with_this_version():
    changelog = (ROOT / "docs/changelog.md").read_text()
    assert re.search("^## (.*)", changelog, re.MULTILINE)[1] == armnn.__version__
