"""A type checker accepts a user's correct script, and catches its misspellings."""

import os
import re
import subprocess
import sys
from configparser import ConfigParser

import pytest

from tests.toys import ROOT

CORRECT = """\
from typing import assert_type

import gymnasium as gym
import numpy as np

from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import compare, evaluate, run_rounds, tune


class AlwaysLeft:
    def __init__(self, env: gym.Env[np.ndarray, int]) -> None: ...

    def learn(self, steps: int) -> None: ...

    def predict(self, observation: np.ndarray) -> tuple[int, None]:
        return 0, None


env = gym.make("CartPole-v1")
model = PBRL(env, gamma=0.9, seed=0).learn(1000)
print(model.gamma, model.settings.gamma)
action, _ = model.predict(env.reset()[0], deterministic=True)
env.step(action)
model.save("model.zip")
assert_type(PBRL.load("model.zip", env=env), PBRL)
assert_type(evaluate(model, "CartPole-v1").mean, float)
evaluate(AlwaysLeft(env), lambda: gym.make("CartPole-v1"))
compare(env, ["pbrl", QLearning, AlwaysLeft, (PBRL, {"rule": "paper"})])
compare(env, {"ours": PBRL, "theirs": ("ppo", {"zoo": False})})
run_rounds(PBRL, env).plot().savefig("rounds.png")
tune(PBRL, "CartPole-v1", space={"gamma": (0.9, 0.999), "rule": ["paper"]})
"""
MISTAKES = {
    "model.lern(10)": "attr-defined",
    "model.settings.gamm": "attr-defined",
    'evaluate("model.zip", env)': "arg-type",
    "run_rounds(PBRL, 3)": "arg-type",
    'tune(PBRL, env, method="papr")': "arg-type",
}


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """The code of mypy's error on each line of the script that has one."""
    pytest.importorskip("mypy")
    folder = tmp_path_factory.mktemp("types")
    lines = [*CORRECT.splitlines(), *MISTAKES]
    (folder / "script.py").write_text("\n".join(lines), encoding="utf-8")
    # As for an installed package, what is wrong inside it is not the user's to see.
    options = ["--config-file", ROOT / "pyproject.toml", "--follow-imports=silent"]
    done = subprocess.run(
        [sys.executable, "-m", "mypy", *options, "script.py"],
        cwd=folder,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    found = re.findall(r"^script\.py:(\d+): error: .*\[([\w-]+)\]$", done.stdout, re.MULTILINE)
    assert found, done.stdout + done.stderr
    return {lines[int(number) - 1]: code for number, code in found}


def test_a_correct_script_is_accepted(errors):
    assert not errors.keys() - MISTAKES.keys()


def test_mistakes_are_rejected(errors):
    assert {line: errors.get(line) for line in MISTAKES} == MISTAKES


def test_few_types_are_any():
    texts = [path.read_text(encoding="utf-8") for path in ROOT.glob("pbrl_gym/**/*.py")]
    assert 0 < sum(len(re.findall(r"\bAny\b", text)) for text in texts) <= 250


def test_the_package_says_that_it_is_typed():
    setup = ConfigParser()
    setup.read(ROOT / "setup.cfg", encoding="utf-8")
    assert "py.typed" in setup["options.package_data"]["pbrl_gym"].split()
    assert (ROOT / "pbrl_gym" / "py.typed").is_file()
