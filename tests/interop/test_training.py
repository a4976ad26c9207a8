import random
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

from pbrl_gym.experiments import compare, evaluate
from pbrl_gym.experiments.comparing import protocol
from pbrl_gym.interop import training, zoo


@pytest.fixture
def trained(monkeypatch):
    """The models that `compare` trains."""
    models, train = [], training.train

    def spy(model, *rest):
        assert torch.get_num_threads() == 1
        models.append(model)
        train(model, *rest)

    monkeypatch.setattr(training, "train", spy)
    return models


def quick(env, agents, **keywords):
    terms = {"steps": 40, "eval_every": 20, "episodes": 2, "seeds": 1, "max_steps": 20}
    result = compare(env, agents, **terms | keywords)
    assert not result.failures
    return result


def zoo_ppo():
    return PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8),
        n_steps=32,
        batch_size=256,
        gae_lambda=0.8,
        gamma=0.98,
        n_epochs=20,
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        seed=3,
    )


def zoo_a2c():
    return A2C("MlpPolicy", VecNormalize(make_vec_env("MountainCar-v0", 16)), seed=3)


@pytest.mark.parametrize(
    ("env", "name", "by_hand", "horizon"),
    [("CartPole-v1", "ppo", zoo_ppo, 100_000), ("MountainCar-v0", "a2c", zoo_a2c, 1_000_000)],
)
def test_a_scored_run_is_the_zoos_unscored_run(env, name, by_hand, horizon, trained):
    (run,) = quick(env, name, steps=800, eval_every=100, seeds=[3]).runs
    assert run.agent == f"{name.upper()} (Zoo)"
    assert len(run.scorings) == 8
    with training.one_thread():
        model = by_hand()
        # One step more, so that a rollout which ends at 800 has its update.
        model.learn(horizon, callback=lambda *_: model.num_timesteps <= 800)
    ours, theirs = (each.policy.parameters_to_vector() for each in (trained[0], model))
    assert np.array_equal(ours, theirs)


@pytest.mark.parametrize(("kind", "keywords"), [(PPO, {"n_steps": 128}), (A2C, {}), (DQN, {})])
def test_the_last_score_follows_the_last_update(kind, keywords, trained):
    def build(env, seed):
        return kind("MlpPolicy", env, seed=seed, **keywords)

    (run,) = quick("CartPole-v1", build, steps=640, eval_every=320, max_steps=500).runs
    with training.one_thread():
        model = build("CartPole-v1", 0).learn(640)
    ours, theirs = (each.policy.parameters_to_vector() for each in (trained[0], model))
    assert np.array_equal(ours, theirs)
    assert run.scorings[-1].score == evaluate(model, "CartPole-v1", episodes=2, seed=2).mean


def test_a_budget_shorter_than_a_rollout_is_said_to_be():
    assert "PPO (defaults) is untrained" in str(quick("FrozenLake-v1", "ppo"))


def test_an_algorithm_is_not_called_unsolved_short_of_the_zoos_budget(monkeypatch):
    monkeypatch.setattr(protocol, "DEFAULT_STEPS", 40)
    agents = [("a2c", {"n_timesteps": 160}), "q"]
    longer = quick("CartPole-v1", agents, steps=None)
    assert [run.scorings[-1].steps for run in longer.runs] == [160, 40]
    assert ">160" in longer.table() and "trained on while unsolved" in str(longer)
    shorter = quick("CartPole-v1", agents)
    assert [run.scorings[-1].steps for run in shorter.runs] == [40, 40]
    assert "not shown to fail" in str(shorter)
    final = [{each.agent: each.final_score for each in one.standings} for one in (longer, shorter)]
    assert final[0] == final[1]
    solved = quick("CartPole-v1", agents, steps=None, threshold=1)
    assert solved.runs[0].scorings[-1].steps == 40


def test_schedules_keep_their_horizon_under_a_longer_budget(trained):
    agents = [("dqn", {"n_timesteps": 1000}), ("ppo", {"n_timesteps": 512})]
    result = quick("CartPole-v1", agents, steps=900, eval_every=900)
    assert trained[1].num_timesteps == 512
    assert "ended its own training after 512 steps" in str(result)
    quick("CartPole-v1", [("dqn", {"n_timesteps": 200})], steps=800, eval_every=800)
    # The Zoo's exploration ends after 0.16 of the horizon: halfway there at step 16.
    assert trained[2].num_timesteps == 800
    assert trained[2].exploration_schedule(1 - 16 / 800) == pytest.approx((1 + 0.04) / 2)
    assert trained[0].exploration_schedule(1 - 80 / 1000) == pytest.approx((1 + 0.04) / 2)


def test_labels_say_where_settings_are_from(trained):
    agents = [
        DQN,
        ("ppo", {"zoo": False}),
        ("a2c", {"gamma": 0.5}),
        lambda env, seed: A2C("MlpPolicy", env, seed=seed),
    ]
    result = quick("CartPole-v1", agents)
    labels = ["DQN (Zoo)", "PPO (defaults)", "A2C (Zoo, gamma=0.5)", "A2C (own settings)"]
    assert list(result.by_agent) == labels
    assert [model.n_envs for model in trained] == [1, 1, 8, 1]
    assert (trained[1].n_steps, trained[2].gamma) == (2048, 0.5)


def shifted():
    env = gym.make("FrozenLake-v1")
    env = gym.wrappers.TransformAction(env, lambda a: a - 5, gym.spaces.Discrete(4, start=5))
    return gym.wrappers.TransformObservation(
        env, lambda s: s - 3, gym.spaces.Discrete(16, start=-3)
    )


@pytest.mark.parametrize(
    ("env", "label"),
    [
        ("Blackjack-v1", "A2C (defaults)"),
        (shifted, "A2C (defaults)"),
        ("pbrl_gym/GaussianBandit-v0", "A2C (defaults)"),
        ("Pendulum-v1", "A2C (Zoo)"),
        (lambda: gym.wrappers.DiscretizeAction(gym.make("Pendulum-v1"), 3), "A2C (defaults)"),
    ],
)
def test_sb3_runs_on_other_spaces(env, label):
    (run,) = quick(env, "a2c").runs
    assert (run.agent, run.scorings[-1].steps) == (label, 40)


def test_every_zoo_setting_is_one_that_sb3_takes():
    import inspect

    from stable_baselines3 import SAC, TD3

    kinds = {"PPO": PPO, "A2C": A2C, "DQN": DQN, "SAC": SAC, "TD3": TD3}
    for (name, env), settings in (zoo.DISCRETE | zoo.CONTINUOUS).items():
        known = {*inspect.signature(kinds[name]).parameters, "n_timesteps", "n_envs", "normalize"}
        assert env in gym.registry
        assert set(settings) <= known | {"noise_type", "noise_std"}


@pytest.mark.parametrize("name", ["sac", "td3"])
def test_sac_and_td3_run_with_the_zoos_settings(name):
    (run,) = quick("MountainCarContinuous-v0", name).runs
    assert (run.error, run.agent) == (None, f"{name.upper()} (Zoo)")


def test_the_zoos_names_for_noise_and_activations_become_sb3s_objects():
    from stable_baselines3 import TD3

    from pbrl_gym.interop import training

    def built(kind, key):
        settings = zoo.CONTINUOUS[key] | {"policy": "MlpPolicy"}
        return training.build(kind, settings, lambda: gym.make("Pendulum-v1"), 0, 10)[0]

    noise = built(TD3, ("TD3", "Pendulum-v1")).action_noise
    assert np.std([noise() for _ in range(2000)]) == pytest.approx(0.1, rel=0.1)
    assert built(PPO, ("PPO", "Hopper-v5")).policy.activation_fn is torch.nn.ReLU


def test_the_callers_generators_and_threads_are_put_back():
    def state():
        numpy = np.random.get_state()[1].tobytes()  # noqa: NPY002
        return random.getstate(), numpy, torch.get_rng_state().tolist(), torch.get_num_threads()

    before = state()
    quick("CartPole-v1", "dqn")
    assert state() == before


def test_without_sb3_the_others_still_run(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    result = compare("CartPole-v1", "ppo,q", steps=10, seeds=1, episodes=2)
    assert list(result.failures) == ["PPO"]
    assert 'pip install ".[sb3]"' in result.failures["PPO"]
    assert result.by_agent["QLearning (rule=standard)"][0].scorings[-1].steps == 10
