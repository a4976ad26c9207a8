"""From a callback, another thread or after Ctrl-C, every verb works or is refused."""

import copy
import io
import sys
import threading

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN, PBRL, Agent, QLearning, Thompson, TugOfWar
from tests.toys import Spoiled, assert_same

BANDIT = "pbrl_gym/GaussianBandit-v0"


def reloaded(model):
    model.save(file := io.BytesIO())
    return Agent.load(file)


REFUSED = {
    "set_random_seed": lambda model: model.set_random_seed(1),
    "set_env": lambda model: model.set_env("CartPole-v1"),
    "learn": lambda model: model.learn(1),
    "num_timesteps": lambda model: setattr(model, "num_timesteps", 0),
}


@pytest.mark.parametrize("verb", REFUSED)
@pytest.mark.parametrize("threaded", [False, True])
def test_verbs_that_would_pull_training_apart_are_refused(verb, threaded):
    refusals = []

    def attempt():
        with pytest.raises(ValueError, match=f"{verb} is not possible during learn") as caught:
            REFUSED[verb](model)
        refusals.append(caught)

    def callback(*_):
        if not threaded:
            return attempt()
        (thread := threading.Thread(target=attempt)).start()
        return thread.join()

    model = PBRL("CartPole-v1", rule="paper", seed=0)
    model.learn(30, callback)
    assert len(refusals) == 30
    assert_same(model, PBRL("CartPole-v1", rule="paper", seed=0).learn(30))


@pytest.mark.parametrize("env", ["FrozenLake-v1", "vector"])
def test_looking_from_a_callback_changes_nothing(env):
    def trained(callback):
        made = gym.make_vec("FrozenLake-v1", 3) if env == "vector" else env
        return PBRL(made, seed=0, engine="python").learn(60, callback)

    def look(found, _):
        model = found["self"]
        model.predict(0), model.action_probabilities(0), model.history.returns, model.dump_logs()
        assert_same(reloaded(model), model)
        assert_same(copy.deepcopy(model), model)

    assert_same(trained(look), trained(None))


@pytest.mark.parametrize("engine", ["python", "compiled"])
@pytest.mark.parametrize("env", ["CartPole-v1", "FrozenLake-v1"])
def test_another_thread_sees_whole_steps(env, engine):
    steps = 20_000 if engine == "python" else 300_000
    model = PBRL(env, seed=0, engine=engine).learn(100)
    observation, looks = model.observation_space.sample(), 0
    (thread := threading.Thread(target=model.learn, args=(steps, None, None, None, False))).start()
    while thread.is_alive() or not looks:
        saved, looks = reloaded(model), looks + 1
        assert saved.memory.rewards["count"][0] == saved.num_timesteps
        assert 0 <= saved.num_timesteps - saved.history.lengths.sum() <= 500
        model.predict(observation)
    thread.join()
    assert_same(model, PBRL(env, seed=0, engine=engine).learn(100 + steps))


@pytest.mark.parametrize("line", range(0, 700, 7))
def test_ctrl_c_at_any_line_leaves_a_true_history(line):
    env = gym.wrappers.RecordEpisodeStatistics(gym.make("FrozenLake-v1"))
    model, left = QLearning(env, seed=0).learn(1), [line]

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("session.py", "single.py", "history.py")):
            return None
        # Python never raises Ctrl-C between a block's end and the release of its lock.
        if event == "line" and not model.session.lock._is_owned():
            left[0] -= 1
            if left[0] < 0:
                raise KeyboardInterrupt
        return trace

    before = sys.gettrace()
    with pytest.raises(KeyboardInterrupt):
        try:
            sys.settrace(trace)
            model.learn(1000, reset_num_timesteps=False)
        finally:
            sys.settrace(before)
    model.set_env(gym.make_vec("FrozenLake-v1", 4))
    lengths, played = reloaded(model).history.lengths.tolist(), list(env.length_queue)
    assert lengths in (played, played[:-1])
    assert model.learn(40).num_timesteps >= 40


@pytest.mark.parametrize("kind", [PBRL, QLearning, CVQNN, TugOfWar, Thompson])
@pytest.mark.parametrize("reward", [1e200, -1.7e308])
def test_a_reward_too_large_to_hold_names_its_step(kind, reward):
    model = kind(Spoiled(gym.make(BANDIT), 40, reward=reward), seed=0)
    with pytest.raises(ValueError, match="at step 40, the reward is .*within ±1e"):
        model.learn(100)
    assert_same(reloaded(model), kind(BANDIT, seed=0, engine="python").learn(39))


@pytest.mark.parametrize("reward", [1e38, -1e45, 1e120])
def test_tiles_hold_any_reward_that_is_accepted(reward):
    model = PBRL(Spoiled(gym.make("CartPole-v1"), 500, reward=reward), seed=0).learn(1500)
    assert np.isfinite(reloaded(model).action_values(np.zeros(4))).all()


def test_tiles_learn_alike_at_any_scale_of_reward():
    def trained(scale):
        env = gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward * scale)
        return PBRL(env, seed=0).learn(1500)

    small, large = trained(1.0), trained(2.0**200)
    assert small.history.lengths.tolist() == large.history.lengths.tolist()
    values = (each.action_values(np.zeros(4)) for each in (small, reloaded(large)))
    np.testing.assert_allclose(2.0**200 * next(values), next(values))


def test_save_refuses_what_load_would_and_keeps_the_old_file(tmp_path):
    model = CVQNN(BANDIT, seed=0).learn(50)
    model.save(tmp_path / "model")
    model.parameters["mesh"][:] = np.nan
    with pytest.raises(ValueError, match="was not saved"):
        model.save(tmp_path / "model")
    assert CVQNN.load(tmp_path / "model").num_timesteps == 50
