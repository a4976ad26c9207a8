"""Things that people do to a model between and during `learn` calls."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gymnasium as gym
import joblib
import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import PBRL, Agent, QLearning, Thompson
from pbrl_gym.engine import Rule, kernel
from pbrl_gym.experiments import run_rounds
from pbrl_gym.sources import LaserChaos
from tests.toys import Match, assert_same


@pytest.mark.parametrize("kind", [PBRL, QLearning])
@pytest.mark.parametrize("mode", [None, "r"])
def test_a_model_through_joblib_trains_on(kind, mode, tmp_path):
    model = kind("CartPole-v1", seed=0).learn(300)
    joblib.dump(model, tmp_path / "model")
    copy = joblib.load(tmp_path / "model", mmap_mode=mode)
    assert_same(*(each.learn(700, reset_num_timesteps=False) for each in (copy, model)))
    assert copy.predict(np.zeros(4)) == model.predict(np.zeros(4))


def test_what_cannot_take_effect_cannot_be_assigned():
    model = QLearning("FrozenLake-v1", gamma=0.5)
    assert model.gamma == 0.5
    for name in ("gamma", "settings", "seed", "engine"):
        with pytest.raises(AttributeError, match="cannot be assigned"):
            setattr(model, name, 1)
    with pytest.raises(AttributeError, match="make another"):
        LaserChaos().interval_ps = 10
    with pytest.raises(ValueError, match="for Box observations"):
        QLearning("Taxi-v4", bins=10)
    model.env = other = gym.make("FrozenLake-v1")
    model.learn(5)
    assert other.unwrapped.lastaction is not None


def test_a_callback_cannot_swap_the_environment():
    model = QLearning("FrozenLake-v1")
    with pytest.raises(ValueError, match="during learn"):
        model.learn(5, lambda *_: model.set_env("FrozenLake-v1"))
    assert model.learn(5).num_timesteps == 5


def test_no_step_is_learned_across_someone_elses_reset():
    model = QLearning("CliffWalking-v1", seed=0).learn(500)
    start, before = model.env.reset()[0], model.memory.visits.copy()
    model.learn(1, reset_num_timesteps=False)
    assert np.argwhere(model.memory.visits != before)[0, 1] == start


def test_reseeding_equals_building_with_that_seed():
    model = PBRL("CartPole-v1", rule="paper", seed=1)
    model.set_random_seed(2)
    assert_same(model.learn(500), PBRL("CartPole-v1", rule="paper", seed=2).learn(500))


def test_threads_can_share_a_model():
    model = QLearning("Taxi-v4", seed=0).learn(50_000)

    def greedy(_):
        return [model.predict(state % 500, deterministic=True)[0] for state in range(10_000)]

    with ThreadPoolExecutor(4) as pool:
        for actions in pool.map(greedy, range(4)):
            assert actions == model.q_table.argmax(axis=1).tolist() * 20


def test_a_list_of_tuples_is_not_misread():
    model = QLearning(Match(spaces.Tuple([spaces.Discrete(5)] * 2)))
    for batch in ([(0, 1), (2, 3)], np.zeros((3, 2)), (1, 2, 3)):
        with pytest.raises(ValueError, match="tuple of 2 arrays"):
            model.predict(batch)


@pytest.mark.parametrize("declared", [10, 1000, np.inf])
def test_a_far_too_wide_range_is_estimated(declared):
    shown = np.float32([[0.1], [0.9]])
    model = QLearning(Match(spaces.Box(-declared, declared, (1,)), shown), seed=0).learn(2000)
    assert model.predict(shown, deterministic=True)[0].tolist() == [1, 0]


def test_resuming_on_a_vector_keeps_the_schedule(tmp_path):
    def envs():
        mode = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        return gym.make_vec("pbrl_gym/SwitchingBandit-v0", 2, vector_kwargs=mode, sigma=0.5)

    Thompson(envs(), seed=0).learn(200).save(tmp_path / "model")
    resumed = Agent.load(tmp_path / "model", envs()).learn(200, reset_num_timesteps=False)
    assert resumed.env.get_attr("pulls") == (200, 200)
    assert_same(resumed, Thompson(envs(), seed=0).learn(400))


@pytest.mark.parametrize(
    "keyword", [np.array([b"S"]), {(0, 1): 5.0}, [{(0, 1): 5}], [0.5] * 900_000, object()], ids=type
)
def test_whatever_the_environment_was_made_with_the_file_opens(keyword, tmp_path):
    spec = gym.envs.registration.EnvSpec("Odd-v0", lambda odd: Match(), kwargs={"odd": keyword})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(gym.registry, spec.id, spec)
        QLearning(spec.id).save(tmp_path / "model")
    origin = QLearning.load(tmp_path / "model").origin
    assert origin is None or origin["kwargs"]["odd"] == keyword


def test_loading_changes_only_what_it_can(tmp_path):
    QLearning("CartPole-v1", bounds=[(-1, 1)] * 4).save(tmp_path / "model")
    assert QLearning.load(tmp_path / "model", custom_objects={"gamma": 0.5}).memory.gamma == 0.5
    with pytest.raises(ValueError, match="bounds cannot change"):
        QLearning.load(tmp_path / "model", bounds=[(-2, 2)] * 4)


ACTION = 0


@kernel
def constant(memory, turn, state):
    return ACTION


@kernel
def choose(memory, turn, state):
    return constant(memory, turn, state)


class Fixed(QLearning):
    def make_rule(self):
        return replace(super().make_rule(), choose=choose)


def test_a_rebound_global_reaches_the_loops_and_bad_actions_are_refused(monkeypatch):
    assert Fixed("FrozenLake-v1").learn(1).env.unwrapped.lastaction == 0
    monkeypatch.setitem(globals(), "ACTION", 4)
    for job in (
        lambda: Fixed("FrozenLake-v1").learn(1),
        lambda: Fixed("FrozenLake-v1").predict(0),
        lambda: run_rounds(Fixed, "FrozenLake-v1", rounds=1),
    ):
        with pytest.raises(ValueError, match="gave an action"):
            job()
    with pytest.raises(TypeError, match="@kernel"):
        Rule(print, choose, choose)
