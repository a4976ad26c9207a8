"""No update crosses a reset, in any kind of vector environment."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv
from stable_baselines3.common.vec_env import DummyVecEnv

from pbrl_gym import PBRL, QLearning
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import Spoiled


class Corridor(gym.Env):
    """Walks 0, 1, ... paying 1 a step, and ends at `length`: a state that is never acted in."""

    observation_space, action_space = gym.spaces.Discrete(4), gym.spaces.Discrete(2)

    def __init__(self, length=3, timeout=False):
        self.length, self.timeout = length, timeout

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(2))
        return self.place, {}

    def step(self, action):
        self.place += 1
        over = self.place == self.length
        return self.place, 1.0, over and not self.timeout, over and self.timeout, {}


VECTORS = {
    **{mode.name: partial(SyncVectorEnv, autoreset_mode=mode) for mode in AutoresetMode},
    "async": partial(AsyncVectorEnv, context="fork"),
    "sb3": DummyVecEnv,
}


@pytest.mark.parametrize("vector", VECTORS)
@pytest.mark.parametrize("timeout", [False, True])
def test_values_and_history_are_those_of_one_environment(vector, timeout):
    envs = VECTORS[vector]([partial(Corridor, timeout=timeout)] * 3)
    model = QLearning(envs, seed=0, gamma=0.5, learning_rate=1, epsilon=1)
    model.q_table[3] = 8  # a timeout looks ahead to this state, and a termination does not
    model.learn(600)
    envs.close()
    last = 1 + 0.5 * 8 * timeout
    np.testing.assert_array_equal(model.q_table.T, [[1.5 + last / 4, 1 + last / 2, last, 8]] * 2)
    assert 600 <= model.num_timesteps < 603
    assert set(model.history.lengths) == set(model.history.returns) == {2, 3}
    assert 0 <= model.num_timesteps - model.history.lengths.sum() <= 6


@pytest.mark.parametrize("vector", VECTORS)
def test_pbrl_learns_from_interleaved_episodes(vector):
    envs = VECTORS[vector]([lambda: EntropyObservation(gym.make("CartPole-v1"))] * 4)
    for rule in ("paper", "td"):
        assert PBRL(envs, rule=rule, seed=0).learn(8000).history.returns[-8:].mean() > 90
    envs.close()


def test_gymnasiums_own_vector_cartpole():
    model = PBRL(gym.make_vec("CartPole-v1", 16), rule="paper", seed=0).learn(20_000)
    assert model.history.returns[-20:].mean() > 90
    assert model.history.returns.tolist() == model.history.lengths.tolist()


def test_the_slots_can_change():
    model = PBRL("CartPole-v1", seed=0).learn(700)
    for env in (gym.make_vec("CartPole-v1", 5, "sync"), "CartPole-v1"):
        before = model.action_values(np.zeros(4))
        model.set_env(env)
        np.testing.assert_array_equal(model.action_values(np.zeros(4)), before)
        assert model.learn(500).num_timesteps >= 500


def test_a_bad_reward_is_named():
    envs = SyncVectorEnv([Corridor, lambda: Spoiled(Corridor(), 2, reward=np.nan)])
    model = QLearning(envs, seed=0)
    with pytest.raises(ValueError, match=r"step 4, the reward is NaN"):
        model.learn(50)
    assert np.isfinite(model.learn(50).q_table).all()
