"""Shapes, types and the ends of episodes, as environments really report them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import DictInfoToList, TransformReward
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper

from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import evaluate
from pbrl_gym.wrappers import DiscretizeObservation
from tests.toys import Match, Script, Spoiled

POLE = "CartPole-v1"


@pytest.mark.parametrize(
    ("name", "observation"),
    [
        (POLE, np.zeros(1, np.float32)),
        (POLE, 0.0),
        (POLE, np.zeros((1, 4), np.float32)),
        (POLE, ["0", "0", "0", "0"]),
        (POLE, np.zeros(4, complex)),
        ("FrozenLake-v1", np.array([3])),
        ("FrozenLake-v1", "3"),
        ("Blackjack-v1", (12, 3, 0, 1)),
    ],
)
def test_an_observation_is_never_broadcast_or_parsed(name, observation):
    def make():
        return Spoiled(gym.make(name, disable_env_checker=True), 1, observation=observation)

    model = QLearning(make(), seed=0)
    with pytest.raises(ValueError, match="at step 1, the environment gave"):
        model.learn(10)
    assert model.num_timesteps == 0
    if name == POLE:
        with pytest.raises((ValueError, TypeError), match="shape|fit|real numbers"):
            evaluate(model, make, episodes=2)
        with pytest.raises((ValueError, TypeError), match="shape|real numbers"):
            QLearning(DiscretizeObservation(make(), bounds=[(-1, 1)] * 4)).learn(10)


def test_a_later_reset_is_checked_too():
    class Shrinks(gym.Wrapper):
        def reset(self, seed=None):
            return self.env.reset(seed=seed)[0][: 4 if seed else 1], {}

    with pytest.raises(ValueError, match=r"reset gave .* shape \(1,\)"):
        QLearning(Shrinks(gym.make(POLE)), seed=1).learn(200)


@pytest.mark.parametrize(
    "row",
    [(0, "1", False, False), (0, [1, 2], False, False), (0, 1.0, {}, False), (0, 1, False, "no")],
)
def test_rewards_and_flags_are_one_number_each(row):
    with pytest.raises(ValueError, match="at step 1.* must be one number"):
        QLearning(Script([row])).learn(5)


def test_a_vectors_reward_is_never_broadcast():
    with pytest.raises(ValueError, match="at step 1, there must be 3 rewards"):
        QLearning(TransformReward(gym.make_vec(POLE, 3), np.sum)).learn(30)


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.int8])
def test_an_action_has_its_spaces_type(dtype):
    class Strict(Match):
        def step(self, action):
            assert np.asarray(action).dtype == dtype
            return super().step(action)

    def make():
        return Strict(actions=spaces.Discrete(3, start=100, dtype=dtype))

    for env in (make(), SyncVectorEnv([make] * 2), DummyVecEnv([make] * 2)):
        model = QLearning(env, seed=0).learn(400)
        assert model.predict(0)[0].dtype == model.predict([0, 1])[0].dtype == dtype
        assert evaluate(model, make).mean > 0.9


def cut_short():
    """State 1 is only ever an episode's last, so nothing can be had from it."""
    return Script([(1, 1.0, False, True)])


@pytest.mark.parametrize("mode", AutoresetMode)
def test_no_update_crosses_a_reset_when_infos_are_a_list(mode):
    env = DictInfoToList(SyncVectorEnv([cut_short] * 2, autoreset_mode=mode))
    assert QLearning(env, seed=0).learn(400, lambda *_: True).q_table[0].max() == pytest.approx(1)


class Without(VecEnvWrapper):
    def __init__(self, venv, *keys):
        super().__init__(venv)
        self.keys = keys

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        *rest, infos = self.venv.step_wait()
        return *rest, [{k: v for k, v in info.items() if k not in self.keys} for info in infos]


LAST = "terminal_observation"


@pytest.mark.parametrize("keys", [[LAST], [LAST, "TimeLimit.truncated"]])
def test_no_update_crosses_a_reset_without_a_last_observation(keys):
    model = QLearning(Without(DummyVecEnv([cut_short] * 2), *keys), seed=0).learn(400)
    assert model.q_table[0].max() == pytest.approx(1) and len(model.history) == 400


def test_a_timeout_without_its_last_observation_is_still_no_termination():
    def endless():
        return gym.wrappers.TimeLimit(Script([(0, 1.0, False, False)]), 3)

    model = QLearning(Without(DummyVecEnv([endless]), LAST), gamma=0.9, seed=0).learn(9000)
    assert model.q_table.max() == pytest.approx(10, abs=0.01)
    assert set(model.history.returns) == {3}


def test_terminations_are_learned_alike_without_a_last_observation():
    def lakes():
        return DummyVecEnv([lambda: gym.make("FrozenLake-v1").unwrapped] * 2)

    bare, whole = (PBRL(env, seed=0).learn(1000) for env in (Without(lakes(), LAST), lakes()))
    np.testing.assert_array_equal(bare.action_values(range(16)), whole.action_values(range(16)))
