"""Imports point one way, and are light."""

import ast

import pytest

from tests.toys import ROOT, python

FOUNDATION = ["version", "checks", "files", "copying", "compiling", "layout", "grid"]
ORDER = [
    *FOUNDATION,
    "sources",
    "wrappers",
    "envs",
    "interop",
    "engine",
    "agents",
    "experiments",
    "cli",
]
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
