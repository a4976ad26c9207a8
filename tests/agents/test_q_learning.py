import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import QLearning
from pbrl_gym.experiments import evaluate
from tests.toys import Script


def test_the_update_by_hand():
    env = Script([(1, 2.0, False, False), (0, 4.0, False, True), (1, 8.0, True, False)], actions=1)
    model = QLearning(env, gamma=0.5, learning_rate=0.5).learn(3)
    assert model.q_table[:2, 0].tolist() == [1 + 0.5 * (8 - 1), 0.5 * (4 + 0.5 * 1)]


def test_values_reach_those_of_value_iteration():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    exact = np.zeros((16, 4))
    for _ in range(50):
        for state, action in np.ndindex(exact.shape):
            ((_, following, reward, ended),) = env.unwrapped.P[state][action]
            exact[state, action] = reward + 0.9 * exact[following].max() * (not ended)
    model = QLearning(env, seed=0, gamma=0.9, epsilon=1, learning_rate=1).learn(100_000)
    np.testing.assert_allclose(model.q_table, exact)


@pytest.mark.parametrize(
    ("task", "score"), [("FrozenLake-v1", 0.68), ("Taxi-v4", 7.5), ("CliffWalking-v1", -13)]
)
def test_defaults_learn(task, score):
    models = [QLearning(task, seed=seed).learn(200_000) for seed in range(3)]
    assert np.median([evaluate(model, task, episodes=1000).mean for model in models]) >= score


def test_real_tuple_observations():
    model = QLearning("Blackjack-v1", seed=0).learn(20_000)
    assert model.predict((20, 10, 0), deterministic=True)[0] == 0  # stick


def test_ranges_are_estimated_in_counted_steps_or_given():
    estimated = QLearning("CartPole-v1", seed=0).learn(400)
    assert estimated.num_timesteps == 400 and not estimated.q_table.any()
    assert estimated.learn(400).q_table.any()
    given = QLearning("CartPole-v1", bins=[1, 1, 4, 3], bounds=[(-1, 1)] * 4).learn(5)
    assert given.q_table.shape == (12, 2) and given.q_table.any()
