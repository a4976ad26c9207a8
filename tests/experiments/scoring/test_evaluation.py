import random
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import QLearning
from pbrl_gym.experiments.scoring import episodes as real
from pbrl_gym.experiments.scoring.evaluation import episode_seeds, evaluate
from pbrl_gym.wrappers import EntropyObservation

SWITCHING = "pbrl_gym/SwitchingBandit-v0"


class Scrambler:
    """A batched policy in which the observation's last bit changes the action."""

    def __init__(self, env):
        self.actions, self.shape = env.action_space.n, env.observation_space.shape
        self.dtype, self.sizes = env.observation_space.dtype, []

    def predict(self, observation, deterministic=False):
        rows = np.asarray(observation)
        assert rows.dtype == self.dtype
        single = rows.shape == self.shape
        rows = rows.reshape(1 if single else len(rows), -1).astype(np.float32)
        self.sizes.append(len(rows))
        actions = rows.view(np.uint32).sum(axis=1) % 1009 % self.actions
        return (actions[0] if single else actions).astype(int), None


class Constant:
    def __init__(self, action):
        self.action = action

    def predict(self, observation):
        return self.action, None


def one_by_one(model, env, episodes, seed=0, cap=1000):
    found = []
    for each in episode_seeds(seed, episodes):
        (observation, _), rewards, ended = env.reset(seed=each), [], False
        while not ended and len(rewards) < cap:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, terminated, truncated, _ = env.step(action)
            rewards.append(reward)
            ended = terminated or truncated
        found.append((sum(rewards), len(rewards)))
    return found


def pairs(result):
    return list(zip(result.returns, result.lengths, strict=True))


@pytest.mark.parametrize(
    "name",
    [
        "CartPole-v1",
        "MountainCar-v0",
        "Acrobot-v1",
        "FrozenLake-v1",
        "Taxi-v4",
        "pbrl_gym/PaperCartPole-v0",
    ],
)
def test_the_twin_plays_the_real_environments_episodes(name, monkeypatch):
    env = gym.make(name)
    seen, expected = [], []

    def recorded(into):
        model = Scrambler(env)
        predict = model.predict
        model.predict = lambda x, deterministic: into.append(np.array(x)) or predict(x)
        return model

    by_hand = one_by_one(recorded(expected), env, 4, seed=3)
    monkeypatch.setattr(real.RealEpisodes, "play", None)
    assert pairs(evaluate(recorded(seen), name, episodes=4, seed=3)) == by_hand
    # The first episode's observations, after the call that tries a batch.
    steps = by_hand[0][1]
    assert np.array_equal([batch[0] for batch in seen[1 : steps + 1]], expected[:steps])


def test_real_environments_run_in_waves_of_unfinished_episodes():
    def make():
        return gym.Wrapper(gym.make("CartPole-v1"))

    model = Scrambler(make())
    result = evaluate(model, make, episodes=130)
    assert max(model.sizes) == 100
    assert sum(model.sizes[1:]) == result.lengths.sum()
    assert pairs(result) == one_by_one(model, make(), 130)
    assert (result.cap, result.capped) == (None, 0)


@pytest.mark.parametrize(
    "make",
    [
        partial(gym.make, "FrozenLake-v1"),
        partial(gym.make, "Blackjack-v1"),
        lambda: EntropyObservation(gym.make("FrozenLake-v1")),
    ],
)
def test_our_agents_score_as_in_a_plain_loop(make):
    model = QLearning(make(), seed=0).learn(3000)
    assert pairs(evaluate(model, make, episodes=30)) == one_by_one(model, make(), 30)


def test_evaluating_changes_neither_training_nor_global_state():
    def trained(pause):
        model = QLearning(gym.make("FrozenLake-v1"), seed=0).learn(1003)
        pause(model)
        return model.learn(1000, reset_num_timesteps=False).q_table

    def scored(model):
        before = random.getstate(), np.random.get_state()[1].tobytes()  # noqa: NPY002
        evaluate(model, model.env, deterministic=False)
        evaluate(model, lambda: model.env)
        assert before == (random.getstate(), np.random.get_state()[1].tobytes())  # noqa: NPY002

    assert np.array_equal(trained(scored), trained(lambda model: None))


def test_an_instance_keeps_its_parameters():
    cart = gym.make("CartPole-v1")
    cart.unwrapped.force_mag = 1.0
    model = Scrambler(cart)
    assert pairs(evaluate(model, cart, episodes=5)) == one_by_one(model, cart, 5)
    lander = gym.make("LunarLander-v3")
    lander.unwrapped.gravity = -3.0
    model = Scrambler(lander)
    assert pairs(evaluate(model, lander, episodes=2)) == one_by_one(model, lander, 2)


def test_endless_episodes_are_capped_and_it_says_so():
    result = evaluate(Constant(0), "CliffWalking-v1", episodes=3)
    assert (result.cap, result.capped, result.mean, result.std) == (1000, 3, -1000, 0)
    assert "capped at 1,000 steps, which cut 3" in str(result)
    limited = evaluate(Constant(0), "CliffWalking-v1", env_kwargs={"max_episode_steps": 7})
    assert (limited.cap, limited.capped, limited.mean) == (None, 0, -7)
    assert evaluate(Constant(1), "MountainCar-v0", max_steps=200).capped == 0
    assert evaluate(Constant(1), "MountainCar-v0", max_steps=199).capped == 100


def test_a_policy_for_single_observations_is_not_mistaken_for_a_batched_one():
    class Leaning:
        def predict(self, observation, deterministic):
            return (observation[2] > 0).astype(int), None  # on a batch, four actions

    result = evaluate(Leaning(), "CartPole-v1", episodes=4)
    assert pairs(result) == one_by_one(Leaning(), gym.make("CartPole-v1"), 4)


def test_a_recurrent_policy_keeps_a_state_for_each_episode():
    class Route:
        def predict(self, observation, state=None):
            step = state or 0
            return [0, *[1] * 11, 2][step], step + 1

    assert evaluate(Route(), "CliffWalking-v1", episodes=3).returns.tolist() == [-13] * 3


@pytest.mark.parametrize(("pulls", "pull", "mean"), [(5000, 4999, 0.5), (5001, 5000, 0.2)])
@pytest.mark.parametrize("wrap", [lambda env: env, gym.Wrapper])
def test_a_bandit_pays_its_means_at_the_last_pull(pulls, pull, mean, wrap):
    env = wrap(gym.make(SWITCHING, sigma=1.0))
    env.reset(seed=0)
    for _ in range(pulls):
        env.step(1)
        env.reset()
    result = evaluate(Constant(1), env)
    assert (result.pull, set(result.returns)) == (pull, {mean})
    assert (env.unwrapped.pulls, env.unwrapped.sigma) == (pulls, 1.0)


def test_following_the_switch_scores_well_on_a_fresh_copy_and_after_loading(tmp_path):
    model = QLearning(SWITCHING, seed=0).learn(12_000)
    model.save(tmp_path / "model")
    for each in (model, QLearning.load(tmp_path / "model")):
        result = evaluate(each, SWITCHING)
        assert (each.predict(0, deterministic=True)[0], result.pull) == (3, 11_999)
        assert result.mean == 0.5


def test_an_sb3_model_sees_observations_normalised_as_in_training():
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    scaler = VecNormalize(make_vec_env("CartPole-v1", 2))
    model = A2C("MlpPolicy", scaler, seed=0)
    scaler.obs_rms.var[:] = 1, 1, 1e-4, 100

    class ByHand:
        def predict(self, observation, deterministic):
            return model.predict(scaler.normalize_obs(observation), deterministic=True)

    count, env = scaler.obs_rms.count, gym.make("CartPole-v1")
    result = pairs(evaluate(model, "CartPole-v1", episodes=5))
    assert result == one_by_one(ByHand(), env, 5) != one_by_one(model, env, 5)
    assert scaler.obs_rms.count == count


def test_seeds_are_apart_from_trainings_and_from_each_other():
    sets = [episode_seeds(seed, 1000) for seed in range(50)]
    every = {seed for each in sets for seed in each}
    assert len(every) == 50_000
    assert 2**31 <= min(every) <= max(every) < 2**32


def _locked():
    env = gym.make("CartPole-v1")
    env.unwrapped.lock = threading.Lock()
    return env


@pytest.mark.parametrize(
    ("model", "make", "keywords", "message"),
    [
        (Constant(4), lambda: "FrozenLake-v1", {}, "action 4"),
        (Constant(-1), lambda: "FrozenLake-v1", {}, "action -1"),
        (Constant(0.5), lambda: "FrozenLake-v1", {}, "action 0.5"),
        (object(), lambda: "CartPole-v1", {}, "predict method"),
        (Constant(0), lambda: "Nowhere-v0", {}, "Nowhere"),
        (Constant(0), lambda: "CartPole-v1", {"episodes": 0}, "episodes"),
        (Constant(0), lambda: "CartPole-v1", {"episodes": 10**9}, "limit"),
        (Constant(0), lambda: "CartPole-v1", {"max_steps": 0}, "max_steps"),
        (Constant(0), lambda: gym.make_vec("CartPole-v1", 2), {}, "not a vector"),
        (Constant(0), lambda: gym.make("CartPole-v1"), {"env_kwargs": {"a": 1}}, "instance"),
        (Constant(0), _locked, {}, "pass a function"),
        (
            Constant(0),
            lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda _: np.nan),
            {},
            "step 1 .* NaN",
        ),
    ],
)
def test_bad_input_is_named(model, make, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(model, make(), **keywords)
