import json

import pytest
from click.testing import CliRunner

from pbrl_gym import QLearning
from pbrl_gym.cli import main
from pbrl_gym.experiments import tune


def run(folder, arguments):
    return CliRunner().invoke(main, ["tune", *arguments.split(), "--jobs=1", f"--out={folder}"])


def test_the_command_gives_what_the_function_does(tmp_path):
    done = run(
        tmp_path,
        "CliffWalking-v1 --agent q --set gamma=0.9 --space epsilon=0.001,0.5 "
        "--space learning_rate=[0.1,1.0] --rounds 8 --episodes 50 --trials 10 --seed 2",
    )
    assert done.exit_code == 0, done.output
    expected = tune(
        QLearning,
        "CliffWalking-v1",
        agent_kwargs={"gamma": 0.9},
        space={"epsilon": (0.001, 0.5), "learning_rate": [0.1, 1.0]},
        rounds=8,
        episodes=50,
        trials=10,
        seed=2,
    )
    assert str(expected) in done.output
    assert f"--set epsilon={expected.best['epsilon']} " in done.output
    assert json.loads((tmp_path / "tuning.json").read_text())["score"] == expected.score


def test_a_class_by_module_and_axes_of_words_and_whole_numbers(tmp_path):
    done = run(
        tmp_path,
        "CartPole-v1 --agent pbrl_gym:QLearning --space gamma=0.9,9.9e-1,logit --space bins=4,5 "
        "--space rule=[standard] --space learning_rate=[none,0.5] "
        "--rounds 2 --episodes 3 --trials 5",
    )
    assert done.exit_code == 0, done.output
    tried = [t["settings"] for t in json.loads((tmp_path / "tuning.json").read_text())["trials"]]
    assert {each["bins"] for each in tried} == {4, 5}
    assert {each["learning_rate"] for each in tried} == {None, 0.5}
    assert all(0.9 <= each["gamma"] <= 0.99 and each["rule"] == "standard" for each in tried)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("NoSuchTask-v0", "cannot make the environment"),
        ("--agent ppo", "no agent 'ppo'"),
        ("--agent q --space epsilon=low", "list of choices"),
        ("--agent nowhere:Agent", "cannot load the agent"),
        ("--agent ucb --method paper", "tunes PBRL and QLearning"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, arguments, message):
    done = run(tmp_path, arguments)
    assert done.exit_code == 1
    assert message in done.output
    assert done.output.count("\n") == 1
