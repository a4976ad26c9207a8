import csv
import json
import sys

import gymnasium as gym
import pytest
from click.testing import CliRunner

from pbrl_gym.cli import main

QUICK = "--steps 200 --eval-every 100 --episodes 3 --seeds 2 --jobs 1"
MODULE = """
import gymnasium as gym

gym.register("ShortPole-v0", "gymnasium.envs.classic_control:CartPoleEnv", 5, max_episode_steps=5)

class Left:
    def __init__(self, env, arm=1):
        self.arm = arm
    def learn(self, steps):
        pass
    def predict(self, observation):
        return self.arm, None
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda line: CliRunner().invoke(main, ["compare", *QUICK.split(), *line.split()])


def test_a_users_environment_and_class(run, tmp_path):
    (tmp_path / "my_pole.py").write_text(MODULE)
    try:
        done = run(
            "my_pole:ShortPole-v0 --agents pbrl,my_pole:Left --set pbrl.rule=paper "
            "--set my_pole:Left.arm=0 --source normal --seed 4 --out found"
        )
    finally:
        gym.registry.pop("ShortPole-v0", None)
    assert done.exit_code == 0, done.output
    assert "PBRL (rule=paper, source=Normal(" in done.output
    rows = list(csv.DictReader((tmp_path / "found/runs.csv").read_text().splitlines()))
    assert [(row["agent"], row["seed"], row["final_score"]) for row in rows[2:]] == [
        ("Left (arm=0)", "4", "5.0"),
        ("Left (arm=0)", "5", "5.0"),
    ]
    protocol = json.loads((tmp_path / "found/settings.json").read_text())["protocol"]
    assert (protocol["threshold"], protocol["threshold_from"]) == (5, "spec")


def test_a_failure_is_an_exit_code_after_the_results_are_written(run, tmp_path):
    done = run("CartPole-v1 --agents ucb,q")
    assert done.exit_code == 1
    assert "UCB FAILED on 2 of 2 seeds" in done.stdout
    assert "QLearning" in (tmp_path / "results/compare/scorings.csv").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("Nowhere-v0 --agents q", "Nowhere"),
        ("CartPole-v1 --agents q,ddpg", "'ddpg'"),
        ("CartPole-v1 --agents q,pbrl --set gamma=1", "AGENT.gamma=VALUE"),
        ("CartPole-v1 --agents Q,ppo --set q.gama=1", "did you mean 'gamma'"),
        ("CartPole-v1 --agents q --set gamma=2", "gamma must be"),
        ("CartPole-v1 --agents q,:", "cannot load the agent ':'"),
        ("CartPole-v1 --agents q --source laser", "reads a signal"),
        ("CartPole-v1 --agents q --out file/below", "cannot write"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(run, tmp_path, line, message):
    (tmp_path / "file").touch()
    done = run(line)
    assert done.exit_code == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
