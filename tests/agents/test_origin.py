"""A model names its origin only if that id and those keywords rebuild its environment."""

import gymnasium as gym
import pytest
from click.testing import CliRunner

from pbrl_gym import QLearning
from pbrl_gym.cli import main


def origins(model, folder):
    model.save(folder / "model")
    return model.origin, QLearning.load(folder / "model").origin


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("CartPole-v1", {"sutton_barto_reward": True}),
        ("Acrobot-v1", {"max_episode_steps": 20}),
        ("FrozenLake-v1", {"map_name": "8x8"}),
        ("Blackjack-v1", {}),
        ("CliffWalking-v1", {}),
        ("LunarLander-v3", {"enable_wind": True}),
        ("pbrl_gym/SwitchingBandit-v0", {"sigma": 0.5}),
        ("pbrl_gym/PaperCartPole-v0", {}),
    ],
)
def test_playing_an_environment_does_not_hide_its_origin(name, keywords, tmp_path):
    model = QLearning(gym.make(name, **keywords), seed=0, engine="python").learn(300)
    model.env.reset()
    for origin in origins(model, tmp_path):
        assert origin["id"] == name and keywords.items() <= origin["kwargs"].items()


CHANGES = {
    "number": ("CartPole-v1", lambda env: setattr(env.unwrapped, "force_mag", -10.0)),
    "constant of the class": ("Acrobot-v1", lambda env: setattr(env.unwrapped, "LINK_MOI", 2.0)),
    "table": ("FrozenLake-v1", lambda env: env.unwrapped.P[0].update({0: [(1.0, 15, 1.0, True)]})),
    "array": ("pbrl_gym/GaussianBandit-v0", lambda env: env.unwrapped.table.fill(1)),
    "time limit": ("MountainCar-v0", lambda env: setattr(env, "_max_episode_steps", 50)),
    "method": ("CartPole-v1", lambda env: setattr(env.unwrapped, "step", env.unwrapped.step)),
}


@pytest.mark.parametrize(("name", "change"), CHANGES.values(), ids=CHANGES)
def test_a_changed_environment_has_no_origin(name, change, tmp_path):
    change(env := gym.make(name))
    model = QLearning(env, seed=0, engine="python").learn(50)
    for origin in origins(model, tmp_path):
        assert origin is None or origin["kwargs"]["max_episode_steps"] == 50


def test_the_origin_is_where_the_model_trained(tmp_path):
    model = QLearning(gym.make("CartPole-v1"), seed=0, engine="python")
    model.env.unwrapped.gravity = 1.0
    model.learn(50).env.unwrapped.gravity = 9.8
    assert origins(model, tmp_path) == (None, None)
    model.learn(50).set_env("CartPole-v0")
    assert {origin["id"] for origin in origins(model, tmp_path)} == {"CartPole-v1"}


def test_an_environment_without_its_time_limit_is_rebuilt_without():
    origin = QLearning(gym.make("MountainCar-v0").unwrapped).origin
    assert gym.make(origin["id"], **origin["kwargs"]).spec.max_episode_steps is None


def test_saving_builds_no_second_environment(tmp_path, monkeypatch):
    model = QLearning("FrozenLake-v1", seed=0, engine="python")
    with monkeypatch.context() as patch:
        patch.setattr(gym, "make", None)
        model.learn(3, callback=lambda *_: model.save(tmp_path / "model"))
    assert QLearning.load(tmp_path / "model").origin["id"] == "FrozenLake-v1"


def test_the_command_names_the_parameter(tmp_path):
    env = gym.make("CartPole-v1")
    env.unwrapped.force_mag = -10.0
    QLearning(env, seed=0).learn(10).save(path := str(tmp_path / "model"))
    refused = CliRunner().invoke(main, ["evaluate", path])
    assert refused.exit_code == 1 and "other force_mag" in refused.output
    assert CliRunner().invoke(main, ["evaluate", path, "CartPole-v1"]).exit_code == 0
