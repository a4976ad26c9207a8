"""Imports point one way, and are light."""

import ast
from graphlib import TopologicalSorter

import pytest

from tests.toys import ROOT, python

FOUNDATION = ["version", "aliases", "checks", "files", "copying", "jit", "spaces"]
AROUND_ENVIRONMENTS = ["sources", "wrappers", "envs", "adapters", "interop", "tasks"]
ORDER = [*FOUNDATION, *AROUND_ENVIRONMENTS, "engine", "storage", "agents", "experiments", "cli"]
FILES = [path.relative_to(ROOT) for path in sorted(ROOT.glob("pbrl_gym/**/*.py"))]


def imported(path):
    for node in ast.walk(ast.parse((ROOT / path).read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    upward = [
        (str(path), name)
        for path in FILES
        if path.parts[1] != "__init__.py"
        for name in imported(path)
        if name.startswith("pbrl_gym.")
        and ORDER.index(name.split(".")[1]) > ORDER.index(path.parts[1].removesuffix(".py"))
    ]
    assert len(FILES) > 50 and not upward


def test_no_modules_import_each_other():
    modules = {".".join(path.with_suffix("").parts): path for path in FILES}
    needs = {
        module: {each for name in imported(path) for each in (name, name.rpartition(".")[0])}
        for module, path in modules.items()
    }
    order = list(TopologicalSorter(needs).static_order())  # it raises for a circle
    assert order.index("pbrl_gym.engine.tick") < order.index("pbrl_gym.engine.loops.lockstep")


@pytest.mark.parametrize(
    ("library", "folder"), [("stable_baselines3", "interop"), ("llvmlite", "jit")]
)
def test_one_folder_knows_each_library(library, folder):
    naming = [path for path in FILES if any(name.startswith(library) for name in imported(path))]
    assert {path.parts[1] for path in naming} == {folder}


HEAVY = {"torch", "tensorflow", "strawberryfields", "matplotlib", "pandas", "stable_baselines3"}


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from pbrl_gym import *; import pbrl_gym.experiments", HEAVY),
        ("import pbrl_gym.cli", {"numba", *HEAVY}),
    ],
)
def test_importing_loads_nothing_heavy(statement, unwanted):
    assert not unwanted & set(python(f"{statement}; import sys; print(*sys.modules)").split())


def test_importing_compiles_nothing():
    code = """
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from pbrl_gym import *
    from pbrl_gym.experiments import *
print(len(compiled.buffer))
"""
    assert python(code) == "0"
