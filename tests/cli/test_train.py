import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from pbrl_gym import PBRL
from pbrl_gym.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(main, line)


def test_train_then_evaluate(run):
    trained = run("train CartPole-v1 --steps 2e4 --save out/model --plot out/curve.png").output
    score = trained.splitlines()[-1].partition("greedy: ")[2]
    assert "rule=td" in trained and float(score.split()[2]) >= 475
    assert Path("out/curve.png").read_bytes().startswith(b"\x89PNG")
    assert run("evaluate out/model.zip").output.strip().endswith(score)


def test_a_model_remembers_its_environments_keywords(run):
    run("train FrozenLake-v1 --agent q --env-arg is_slippery=false --steps 5000 --save m")
    assert "mean return 1 ± 0" in run("evaluate m").output


def test_settings_and_a_recording(run):
    np.save("trace.npy", np.random.default_rng(0).normal(size=100))
    line = "train CartPole-v1 --rule paper --set delta_th=2 --source trace.npy --steps 500 --save m"
    assert "read 5.0 times over" in run(line).output
    assert PBRL.load("m").settings.delta_th == 2


def test_endless_episodes_are_capped(run):
    assert (
        "capped at 1,000 steps, which cut 3"
        in run("train CliffWalking-v1 --steps 0 --episodes 3").output
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train Nowhere-v0", "Nowhere"),
        ("train absent:Mine-v0", "absent"),
        ("train Pendulum-v1 --set action_bins=1", "action_bins"),
        ("train Taxi-v4 --agent best", "choose from"),
        ("train Taxi-v4 --set gamma=2", "gamma"),
        ("train Taxi-v4 --set gamma", "NAME=VALUE"),
        ("train Taxi-v4 --source absent.csv", "no file"),
        ("train Taxi-v4 --source laser:x", "needs a number"),
        ("train FrozenLake-v1 --env-arg map_name=9x9", "9x9"),
        ("evaluate absent", "absent.zip"),
    ],
)
def test_an_error_is_one_line(run, line, cause):
    result = run(line)
    assert result.exit_code and cause in result.output and len(result.output.splitlines()) == 1


def test_the_installed_command_finds_a_users_module(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pbrl_gym; pbrl_gym.register_bandit('M-v0', means=[0, 7])"
    )
    command = [Path(sys.executable).with_name("pbrl-gym"), "train", "mine:M-v0", "--agent", "ucb"]
    assert "mean return 7 " in subprocess.check_output(command, cwd=tmp_path, text=True)
