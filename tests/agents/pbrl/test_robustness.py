"""Wild values, large penalties, shifted rewards and changed tasks, for the default rules."""

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.experiments import evaluate
from tests.agents.pbrl.tasks import Side

each_form = pytest.mark.parametrize("form", ["table", "tiles", "network"])


def trained(form, steps=3000, glitches=None, **keywords):
    env = Side(form == "table", **keywords)
    env.glitches = glitches or {}
    return env, PBRL(env, approximator=form, seed=0).learn(steps)


@each_form
@pytest.mark.parametrize("reward", [-1e6, 1e6, -1e90, 1e90])
def test_one_wild_reward_is_soon_forgotten(form, reward):
    env, model = trained(form, 5000, {1000: {"reward": reward}})
    assert env.accuracy(model) > 0.85
    assert env.accuracy(model, deterministic=False) > 0.7


@pytest.mark.parametrize("form", ["tiles", "network"])
@pytest.mark.parametrize("step", [30, 1000])
def test_one_wild_observation_does_not_set_the_scale(form, step):
    env, model = trained(form, glitches={step: {"observation": np.float32([1e9, 0])}})
    assert env.accuracy(model) > 0.85


@each_form
def test_a_large_penalty_on_a_bad_action_does_not_slow_learning(form):
    env, model = trained(form, 5000, penalty=1e5)
    assert env.accuracy(model) > 0.85
    assert env.accuracy(model, deterministic=False) > 0.7


@each_form
@pytest.mark.parametrize("shift", [-1000, -20, 20])
def test_where_nothing_terminates_a_shift_changes_nothing(form, shift):
    env, model = trained(form, shift=shift)
    assert env.accuracy(model) > 0.85


def test_a_rare_catastrophe_counts_in_full_once_it_has_happened_twice():
    model = PBRL.from_spaces(gym.spaces.Discrete(1), gym.spaces.Discrete(2), seed=0)
    rewards = np.tile([1.0, 0.0], 200)
    rewards[[150, 350]] = -1000
    zeros = np.zeros(400, int)
    model.observe(zeros, np.arange(400) % 2, rewards, zeros, np.ones(400, bool))
    assert model.action_values(0) == pytest.approx([rewards[::2].mean(), 0], rel=0.03)


@pytest.mark.parametrize("form", ["tiles", "network"])
def test_it_recovers_when_the_force_is_reversed(form):
    env = gym.make("CartPole-v1")
    model = PBRL(env, approximator=form, seed=0).learn(60_000 if form == "tiles" else 20_000)
    env.unwrapped.force_mag *= -1
    assert evaluate(model, env, episodes=5).mean < 50
    model.learn(20_000, reset_num_timesteps=False)
    assert evaluate(model, env, episodes=20).mean > 400


def test_poor_play_in_a_log_is_not_taken_for_a_change():
    env = gym.make("CartPole-v1")
    model = PBRL(env, seed=0).learn(20_000)
    seen, _ = env.reset(seed=0)
    for _ in range(5000):
        after, reward, ended, _, _ = env.step(0)
        model.observe(seen, 0, reward, after, ended)
        seen = env.reset()[0] if ended else after
    assert model.memory.span["oldest"] == 0


class Glitch(gym.Wrapper):
    def __init__(self, env, reward):
        super().__init__(env)
        self.reward, self.steps = reward, 0

    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        self.steps += 1
        return seen, self.reward if self.steps == 2000 else reward, *rest


@pytest.mark.parametrize("kind", [QLearning, UCB, Thompson, TugOfWar, CVQNN])
@pytest.mark.parametrize("reward", [-1e6, 1e6])
def test_the_other_default_rules_survive_one_wild_reward(kind, reward):
    env = Glitch(gym.make("pbrl_gym/BernoulliBandit-v0"), reward)
    model = kind(env, seed=0).learn(4000)
    before = env.unwrapped.total_regret
    model.learn(2000, reset_num_timesteps=False)
    assert (env.unwrapped.total_regret - before) / 2000 < 0.05
