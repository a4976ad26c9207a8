"""The bandit environments, their registration and their compiled twin."""

import copy
import json
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from scipy import stats

from pbrl_gym import Thompson, register_bandit
from pbrl_gym.envs import ContextualBandit, GaussianBandit

GAUSSIAN, BERNOULLI, SWITCHING, CONTEXTUAL = IDS = [
    f"pbrl_gym/{kind}Bandit-v0" for kind in ("Gaussian", "Bernoulli", "Switching", "Contextual")
]
SHORT = {0: [1.0, 0.0], 3: [0.0, 2.0], 5: [-1.0, -4.0]}


def play(env, actions, seed=0):
    """Each pull's context, reward, regret and best arm."""
    rows = []
    for pull, action in enumerate(actions):
        context, _ = env.reset(seed=None if pull else seed)
        _, reward, terminated, truncated, info = env.step(action)
        assert (terminated, truncated) == (True, False)
        rows.append((context, reward, info["regret"], info["best_arm"]))
    return np.array(rows).T


@pytest.mark.parametrize("id", IDS)
def test_both_checkers_pass_without_warnings(id):
    sb3 = pytest.importorskip("stable_baselines3.common.env_checker")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(id).unwrapped)
        sb3.check_env(gym.make(id))


def test_gaussian_rewards_are_normal():
    rewards = play(gym.make(GAUSSIAN, means=[0, -3], sigma=2), [1] * 5000)[1]
    assert stats.kstest(rewards, stats.norm(-3, 2).cdf).pvalue > 0.01


@pytest.mark.parametrize("p", [0, 0.3, 1])
def test_bernoulli_rewards_have_their_probability(p):
    rewards = play(gym.make(BERNOULLI, probs=[0.5, p]), [1] * 5000)[1]
    assert set(rewards) <= {0, 1}
    assert stats.binomtest(int(rewards.sum()), 5000, p).pvalue > 0.01


def test_contexts_are_even_and_pick_their_row():
    table = np.array([[0.0, 1.0], [5.0, 2.0], [3.0, 3.5]])
    contexts, rewards, regrets, best = play(gym.make(CONTEXTUAL, means=table, sigma=0), [1] * 3000)
    contexts = contexts.astype(int)
    assert stats.chisquare(np.bincount(contexts)).pvalue > 0.01
    assert (rewards == table[contexts, 1]).all()
    assert (regrets == np.array([0, 3, 0])[contexts]).all()
    assert (best == np.array([1, 0, 1])[contexts]).all()


def test_the_default_schedule_is_the_thesis():
    env = gym.make(SWITCHING, start_pull=4999)
    assert env.unwrapped.means.tolist() == [0, 0.5, 0.3, 0.2]
    assert play(env, [1, 1])[1].tolist() == [0.5, 0.2]
    assert env.unwrapped.means.tolist() == [0.3, 0.2, 0, 0.5]


@pytest.mark.parametrize("schedule", [SHORT, dict(reversed(SHORT.items())), list(SHORT.items())])
def test_regret_comes_from_the_true_means(schedule):
    env = gym.make(SWITCHING, schedule=schedule, sigma=10)
    _, _, regrets, best = play(env, [0, 1, 1, 0, 1, 0, 1])
    assert regrets.tolist() == [0, 1, 1, 2, 0, 0, 3]
    assert best.tolist() == [0, 0, 0, 1, 1, 0, 0]
    assert env.unwrapped.total_regret == 7
    assert not play(env, best.astype(int))[2].any()
    assert env.unwrapped.total_regret == 0


def test_only_a_seeded_reset_restarts_the_schedule():
    env = gym.make(SWITCHING, schedule=SHORT, sigma=1, start_pull=1)
    first = play(env, [0] * 6, seed=3)
    for _ in range(10):
        env.reset()
    assert env.unwrapped.pulls == 7
    assert (play(env, [0] * 6, seed=3) == first).all()
    assert (play(env, [0] * 6, seed=4)[1] != first[1]).all()


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("vectorization", ["sync", "async"])
def test_autoreset_keeps_the_schedule(mode, vectorization):
    problem = {"schedule": SHORT, "sigma": 0.5}
    envs = gym.make_vec(SWITCHING, 2, vectorization, {"autoreset_mode": mode}, **problem)
    envs.reset(seed=5)
    pulls = []
    while len(pulls) < 7:
        _, rewards, terminated, _, info = envs.step(np.array([0, 1]))
        if terminated.all():
            pulls.append((rewards, info.get("final_info", info)["regret"]))
        if mode == AutoresetMode.DISABLED:
            envs.reset(options={"reset_mask": terminated})
    envs.close()
    for slot in 0, 1:
        alone = play(gym.make(SWITCHING, **problem), [slot] * 7, seed=5 + slot)
        assert (alone[1:3] == np.array(pulls)[:, :, slot].T).all()


def test_sb3_autoreset_keeps_the_schedule():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    envs = vec_env.DummyVecEnv([lambda: gym.make(SWITCHING, schedule=SHORT)])
    envs.seed(0)
    envs.reset()
    assert [envs.step([0])[1][0] for _ in range(6)] == [1, 1, 1, 0, 0, -1]


@pytest.mark.parametrize("id", IDS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_carries_on_from_the_same_pull(id, clone):
    env = gym.make(id, **({"sigma": 1, "start_pull": 4990} if id == SWITCHING else {}))
    play(env, [0] * 5)
    other = clone(env)
    assert (play(other, [1] * 20, None) == play(env, [1] * 20, None)).all()


@pytest.mark.parametrize(
    ("id", "settings", "cause"),
    [
        (GAUSSIAN, {"means": []}, "two or more arms"),
        (GAUSSIAN, {"means": [1]}, "two or more arms"),
        (GAUSSIAN, {"means": 3}, "two or more arms"),
        (GAUSSIAN, {"means": [[0, 1], [1, 0]]}, "a list"),
        (GAUSSIAN, {"means": [0, np.nan]}, "finite"),
        (GAUSSIAN, {"means": [0, None]}, "finite"),
        (GAUSSIAN, {"means": [0, -np.inf]}, "finite"),
        (GAUSSIAN, {"means": [1e308, -1e308]}, "within"),
        (GAUSSIAN, {"means": [0, 10**400]}, "numbers"),
        (GAUSSIAN, {"means": ["0", "1"]}, "numbers"),
        (GAUSSIAN, {"means": np.array([0, 1j])}, "numbers"),
        (GAUSSIAN, {"means": {0: 1, 1: 2}}, "numbers"),
        (GAUSSIAN, {"sigma": -1}, "sigma"),
        (GAUSSIAN, {"sigma": np.nan}, "sigma"),
        (GAUSSIAN, {"sigma": [1, 2, 3, 4]}, "sigma"),
        (BERNOULLI, {"probs": [0.5, 1.01]}, "probabilities"),
        (BERNOULLI, {"probs": [0.5, -0.01]}, "probabilities"),
        (CONTEXTUAL, {"means": [0, 1]}, "rows"),
        (CONTEXTUAL, {"means": [[0, 1], [0]]}, "one length"),
        (SWITCHING, {"schedule": {}}, "schedule"),
        (SWITCHING, {"schedule": None}, "schedule"),
        (SWITCHING, {"schedule": [0.1, 0.2]}, "schedule"),
        (SWITCHING, {"schedule": [[0, 1], [1, 0]]}, "rows"),
        (SWITCHING, {"schedule": {5: [0, 1]}}, "start at 0"),
        (SWITCHING, {"schedule": [(0, [0, 1]), (0, [1, 0])]}, "increase"),
        (SWITCHING, {"schedule": {0: [0, 1], 2.5: [1, 0]}}, "whole"),
        (SWITCHING, {"schedule": {0: [0, 1], 5: [1, 0, 0]}}, "one length"),
        (SWITCHING, {"schedule": {0: [0, 2]}, "bernoulli": True}, "probabilities"),
        (SWITCHING, {"bernoulli": True, "sigma": 0.1}, "no sigma"),
        (SWITCHING, {"bernoulli": "no"}, "True or False"),
        (SWITCHING, {"start_pull": -1}, "start_pull"),
    ],
)
def test_bad_settings_are_refused(id, settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        gym.make(id, **settings)


@pytest.mark.parametrize("action", [-1, 4, 0.5, np.nan, "0", None, np.array([0, 1])])
def test_a_bad_action_is_refused_and_not_counted(action):
    env = GaussianBandit()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="not an arm"):
        env.step(action)
    assert env.pulls == 0


@pytest.fixture
def own_id():
    yield "OwnBandit-v0"
    gym.registry.pop("OwnBandit-v0", None)


@pytest.mark.parametrize(
    ("settings", "id"),
    [
        ({"means": np.array([1, 2, 3]), "sigma": 0.1}, GAUSSIAN),
        ({"probs": (0.1, 0.9)}, BERNOULLI),
        ({"means": [[0, 1], [1, 0]]}, CONTEXTUAL),
        ({"schedule": SHORT, "start_pull": 2}, SWITCHING),
    ],
)
def test_register_bandit_picks_the_kind(own_id, settings, id):
    register_bandit(own_id, **settings)
    assert (play(gym.make(own_id), [1] * 9) == play(gym.make(id, **settings), [1] * 9)).all()
    assert json.loads(gym.spec(own_id).to_json())["kwargs"].keys() == settings.keys()
    assert Thompson(own_id).engine == "compiled"


def test_register_bandit_keeps_its_own_copy(own_id):
    means = [0.0, 1.0]
    register_bandit(own_id, means=means)
    means[1] = np.nan
    assert gym.make(own_id).unwrapped.means.tolist() == [0, 1]


@pytest.mark.parametrize(
    "settings", [{}, {"means": [1]}, {"probs": [0, 1], "sigma": 1}, {"probs": [0, 1], "means": []}]
)
def test_a_bad_bandit_is_not_registered(own_id, settings):
    with pytest.raises((ValueError, TypeError)):
        register_bandit(own_id, **settings)
    assert own_id not in gym.registry


@pytest.mark.parametrize("id", ["my bandit!", "", None])
def test_a_bad_id_is_refused(id):
    with pytest.raises(ValueError, match="MyBandit-v0"):
        register_bandit(id, means=[0, 1])


def test_ids_work_without_the_import():
    script = (
        "import sys, gymnasium as gym\n"
        f"print([int(gym.make('pbrl_gym:' + id).action_space.n) for id in {IDS}])\n"
        "print('numba' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.splitlines() == ["[4, 4, 4, 4]", "False"], done.stderr


@pytest.mark.parametrize(
    ("id", "settings"),
    [
        (GAUSSIAN, {}),
        (BERNOULLI, {}),
        (CONTEXTUAL, {}),
        (SWITCHING, {"start_pull": 4800}),
        (SWITCHING, {"schedule": {0: [0, 1], 100: [1, 0], 101: [0.6, 0.2]}, "bernoulli": True}),
    ],
)
def test_the_twin_is_the_environment(id, settings):
    ends = []
    for engine in "python", "compiled":
        env = gym.make(id, **settings)
        model = Thompson(env, seed=1, engine=engine).learn(100)
        model.learn(900, reset_num_timesteps=False)
        core = env.unwrapped
        state = core.pulls, core.context, core.total_regret, core.np_random.random()
        ends.append((model.history.returns.tolist(), state))
    assert ends[0] == ends[1]


@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_means_changed_in_place_are_followed(engine):
    env = ContextualBandit([[0, 1]], sigma=0)
    model = Thompson(env, seed=0, engine=engine).learn(100)
    env.means[:] = 7, 5
    assert model.learn(200).history.returns[-50:].mean() > 6.5
