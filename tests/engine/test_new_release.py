"""A twin lost to a Gymnasium release is reported once; one lost to the user is not."""

import functools
import warnings

import gymnasium as gym
import pytest
from gymnasium.envs.classic_control import CartPoleEnv, acrobot, cartpole

from pbrl_gym import QLearning
from pbrl_gym.engine.twins import NoTwin, TwinStack, releases


@pytest.fixture(autouse=True)
def new_release(monkeypatch, tmp_path):
    """A Gymnasium whose CartPole has another `reset`."""
    source = "def reset(self, *, seed=None, options=None):\n    return old(self, seed=seed)\n"
    (tmp_path / "cartpole.py").write_text(source)
    scope = {"__name__": cartpole.__name__, "old": CartPoleEnv.reset}
    exec(compile(source, tmp_path / "cartpole.py", "exec"), scope)
    monkeypatch.setattr(CartPoleEnv, "reset", scope["reset"])
    monkeypatch.setattr(gym, "__version__", "9.1.0")
    monkeypatch.setattr(releases, "_warned", False)


def said(env, **settings):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert QLearning(env, **settings).learn(5).engine == "python"
    return [str(each.message) for each in caught if "twin" in str(each.message)]


def test_it_is_said_once():
    (message,) = said("CartPole-v1")
    assert "CartPoleEnv of Gymnasium 9.1.0" in message and "the same, only slower" in message
    assert not said("CartPole-v1")


def test_a_removed_function_counts(monkeypatch):
    monkeypatch.delattr(acrobot, "rk4")
    with pytest.warns(UserWarning, match="AcrobotEnv"), pytest.raises(NoTwin):
        TwinStack(gym.make("Acrobot-v1"))


def test_a_moved_class_counts(monkeypatch):
    monkeypatch.setattr(acrobot.AcrobotEnv, "__module__", "gymnasium.envs.classic_control")
    assert said("Acrobot-v1")


def test_a_new_wrapper_in_make_counts(monkeypatch):
    monkeypatch.setattr(gym.wrappers, "OrderEnforcing", gym.wrappers.RecordEpisodeStatistics)
    monkeypatch.setattr(releases, "_default_wrappers", releases._default_wrappers.__wrapped__)
    assert said("FrozenLake-v1")


class Windy(CartPoleEnv):
    pass


@pytest.mark.parametrize(
    "make",
    [
        Windy,
        lambda: gym.Wrapper(gym.make("CartPole-v1")),
        lambda: gym.wrappers.TimeLimit(gym.wrappers.ClipReward(CartPoleEnv(), 0, 1), 9),
        lambda: gym.make("CartPole-v1", render_mode="rgb_array"),
        lambda: gym.make("Blackjack-v1"),
    ],
)
def test_nothing_is_said_where_there_was_no_twin_to_lose(make):
    assert not said(make())


def test_nothing_is_said_of_a_users_patch(monkeypatch):
    stock = CartPoleEnv.step
    monkeypatch.setattr(CartPoleEnv, "step", functools.wraps(stock)(lambda env, _: stock(env, 0)))
    assert not said("CartPole-v1")


def test_nothing_is_said_unless_the_twin_was_wanted():
    assert not said("CartPole-v1", engine="python")
    with pytest.raises(NoTwin, match="9.1.0"):
        TwinStack(gym.make("CartPole-v1"), warn=False)
    assert said("CartPole-v1")
