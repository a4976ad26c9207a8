"""PBRL's default rule: its decisions, its two kinds of memory, and what it learns."""

import io

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit, TransformObservation, TransformReward

from pbrl_gym import PBRL
from pbrl_gym.experiments import evaluate, run_rounds
from pbrl_gym.jit import bind, tile_loops
from pbrl_gym.sources import LaserChaos, Normal, Recording, Uniform
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import Match, Script, assert_same

LINE = spaces.Box(-np.inf, np.inf, (1,), float)
ENDS = np.array([0.0]), np.array([1.0])


def match(continuous, **keywords):
    return Match(LINE, ENDS, **keywords) if continuous else Match(**keywords)


def score(model, env, episodes=30):
    return evaluate(model, env, episodes=episodes).mean


class Dock(gym.Env):
    """Steer a boat to the pier that a flag names: a Dict, actions from -2, large rewards."""

    observation_space = spaces.Dict(
        boat=spaces.Box(-np.inf, np.inf, (3,), float), flag=spaces.Discrete(2, start=7)
    )
    action_space = spaces.Discrete(5, start=-2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.flag, self.place, self.speed = self.np_random.integers(2), self.np_random.normal(), 0.0
        return self._seen(), {}

    def _seen(self):
        return {"boat": np.array([1e9 + self.place, self.speed / 1e6, 42.0]), "flag": 7 + self.flag}

    def step(self, action):
        self.speed = 0.8 * self.speed + 0.05 * action
        self.place += self.speed
        docked = abs(self.place - (6 * self.flag - 3)) < 0.5 and abs(self.speed) < 0.2
        return self._seen(), 5000.0 if docked else -100.0, bool(docked), False, {}


class River(gym.Env):
    """A crumb for staying at the mouth, and a feast after a hard swim. It never ends."""

    observation_space, action_space = spaces.Discrete(10), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 0
        return 0, {}

    def step(self, action):
        reward = float(self.place == 9) if action else 0.005 * (self.place == 0)
        move = self.np_random.choice([1, 0, -1], p=[0.35, 0.6, 0.05]) if action else -1
        self.place = int(np.clip(self.place + move, 0, 9))
        return self.place, reward, False, False, {}


class Largest(gym.Env):
    """Say which of the first three of twelve numbers is the largest."""

    observation_space, action_space = spaces.Box(0, 1, (12,), float), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.numbers = self.np_random.random(12)
        return self.numbers, {}

    def step(self, action):
        return self.numbers, float(action == self.numbers[:3].argmax()), True, False, {}


class Room(gym.Env):
    """Cross a room to its far corner, which pays 1. With `shaping`, progress pays as well."""

    observation_space, action_space = spaces.Box(0, 1, (2,), float), spaces.Discrete(4)

    def __init__(self, shaping):
        self.shaping = shaping

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.random(2) / 5
        return self.place, {}

    def step(self, action):
        move = np.array([[5, 0], [0, 5], [-5, 0], [0, -5]][action]) + self.np_random.normal(size=2)
        before, self.place = self.place, np.clip(self.place + move / 100, 0, 1)
        arrived = bool((self.place > 0.9).all())
        return self.place, arrived + self.shaping * (self.place - before).sum(), arrived, False, {}


class Lottery(gym.Env):
    """State 0 leads to any of 100 others, which each pay their own number and end."""

    observation_space, action_space = spaces.Discrete(101), spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        if self.state:
            return self.state, float(self.state), True, False, {}
        self.state = int(self.np_random.integers(1, 101))
        return self.state, 0.0, False, False, {}


# Decisions.


@pytest.mark.parametrize("continuous", [False, True])
def test_every_decision_is_a_level_against_a_threshold(continuous):
    env = EntropyObservation(match(continuous, actions=spaces.Discrete(5)))
    model = PBRL(env, seed=0).learn(70)
    rng, taken = np.random.default_rng(0), set()
    for _ in range(400):
        shown, _ = env.reset()
        root, low, high, last = model.thresholds_at(shown)  # 01|234, 0|1, 2|34, 3|4
        # Levels right beside a threshold show which way a comparison goes.
        levels = rng.choice(np.floor([root, low, high, last]), 3) + rng.integers(0, 2, 3)
        shown["entropy"] = np.float32(levels / 128)
        if levels[0] > root:
            expected = 0 if levels[1] > low else 1
        else:
            expected = 2 if levels[1] > high else 3 if levels[2] > last else 4
        assert model.predict(shown)[0] == expected
        taken.add(expected)
    assert len(taken) >= 4


SKEWED = Recording(np.random.default_rng(0).gamma(4, size=200_000))


@pytest.mark.parametrize("source", [LaserChaos(), Normal(), Uniform(), SKEWED], ids=type)
@pytest.mark.parametrize("actions", [1, 2, 3, 7])
@pytest.mark.parametrize("continuous", [False, True])
def test_an_untrained_agent_acts_evenly(source, actions, continuous):
    env = match(continuous, actions=spaces.Discrete(actions))
    model = PBRL(env, seed=0, source=source)
    drawn = model.predict(np.array([env.shown[0]] * 40_000))[0]
    shares = np.bincount(drawn, minlength=actions) / len(drawn)
    np.testing.assert_allclose(shares, 1 / actions, atol=0.015)
    np.testing.assert_allclose(model.action_probabilities(env.shown[0]), shares, atol=0.01)


def test_the_table_of_thresholds_is_only_for_discrete_states():
    model = PBRL("FrozenLake-v1", seed=0).learn(3000)
    np.testing.assert_array_equal(model.thresholds, model.thresholds_at(np.arange(16)))
    assert model.thresholds.shape == (16, 3)
    assert PBRL(Match(spaces.Box(0, 9, (2,), np.int64))).thresholds.shape == (100, 1)
    with pytest.raises(AttributeError, match="thresholds_at"):
        _ = PBRL("CartPole-v1").thresholds


@pytest.mark.parametrize(
    ("env", "settings", "cause"),
    [
        ("CartPole-v1", {"delta_th": 2}, "no effect"),
        ("CartPole-v1", {"rule": "paper", "learning_rate": 0.1}, "no effect"),
        ("FrozenLake-v1", {"bins": 4}, "no effect"),
        ("CartPole-v1", {"learning_rate": 0}, "learning_rate"),
        ("CartPole-v1", {"bins": [3, 3]}, "2 entries for 4"),
        (Match(spaces.Box(0, 1, (65,))), {"bins": 4}, "up to 64 dimensions"),
        (Match(spaces.Discrete(10**7), actions=spaces.Discrete(3)), {}, "limit of 20,000,000"),
    ],
)
def test_what_cannot_work_is_refused(env, settings, cause):
    with pytest.raises(ValueError, match=cause):
        PBRL(env, **settings)


# Values.


def test_the_model_converges_to_value_iteration_on_the_true_table():
    env = gym.make("CliffWalking-v1")
    q = np.zeros((48, 4))
    for _ in range(100):
        for (state, action), _ in np.ndenumerate(q):
            ((_, after, reward, ended),) = env.unwrapped.P[state][action]
            q[state, action] = reward + 0.99 * q[after].max() * (not ended)
    learned = PBRL(env, seed=0).learn(5000).action_values(np.arange(37))
    np.testing.assert_allclose(learned, q[:37], rtol=1e-6)


def test_more_outcomes_than_are_kept_leave_the_value_unbiased():
    values = [PBRL(Lottery(), seed=s, gamma=1).learn(2000).action_values(0)[0] for s in range(20)]
    assert np.mean(values) == pytest.approx(50.5, abs=4)


@pytest.mark.parametrize(("flags", "value"), [((0, 1), 20), ((1, 0), 2), ((1, 1), 2)])
@pytest.mark.parametrize("sign", [1, -1])
def test_with_tiles_a_timeout_is_not_terminal(flags, value, sign):
    env = Script([(0, sign * 2.0, *map(bool, flags))], states=1)
    env = TransformObservation(env, lambda _: ENDS[0], LINE)
    model = PBRL(env, seed=0, gamma=0.9).learn(3000)
    assert model.action_values(ENDS[0]).max() == pytest.approx(sign * value, rel=0.02)


def _vector_loops(rows, point, lattice, hashes, table, out, change):
    tile_loops.find_rows(rows, point, lattice, hashes, table)
    tile_loops.sum_rows(out, table, rows)
    tile_loops.add_to_rows(table, rows, change, 0, 11)


def test_the_vector_loops_match_numpy():
    rng = np.random.default_rng(0)
    point, lattice, table, change = (
        rng.normal(0, 3, shape).astype(np.float32) for shape in (3, (3, 2, 32), 1024, 8)
    )
    hashes = rng.integers(0, 2**32, (4, 32), np.uint32)
    cells = np.floor(point[:, None] * lattice[:, 0] + lattice[:, 1]).astype(np.int64)
    starts = ((cells * hashes[:3]).sum(axis=0) + hashes[3]) // 256 % 64 * 16
    sums, changed = sum(table[start : start + 8] for start in starts), table.copy()
    for start in starts:
        changed[start : start + 8] += changed[start + 11] * change
    rows, out = np.zeros(32, np.uint32), np.zeros(8, np.float32)
    arguments = rows, point, lattice, hashes, table.reshape(64, 16), out, change
    bind(_vector_loops, arguments)(*arguments)
    np.testing.assert_array_equal(rows, starts)
    np.testing.assert_allclose(out, sums, atol=1e-4)
    np.testing.assert_array_equal(table, changed)


# Learning.


@pytest.mark.parametrize(
    ("task", "steps", "threshold"),
    [
        ("CartPole-v1", 5000, 475),
        ("MountainCar-v0", 10_000, -110),
        ("FrozenLake-v1", 10_000, 0.65),
        ("Taxi-v4", 15_000, 7),
        ("pbrl_gym/PaperCartPole-v0", 20_000, 140),
    ],
)
def test_it_learns_stock_tasks(task, steps, threshold):
    scores = [score(PBRL(task, seed=seed).learn(steps), task, 200) for seed in range(5)]
    assert np.median(scores) >= threshold


@pytest.mark.parametrize("sigma", [0, 0.3, 0.6, 0.9])
def test_it_follows_a_switching_bandit(sigma):
    env = gym.make("pbrl_gym/SwitchingBandit-v0", sigma=sigma)
    model = PBRL(env, seed=0).learn(40_000)
    before = env.unwrapped.total_regret
    model.learn(10_000, reset_num_timesteps=False)
    # Any other arm costs at least 0.2, so this bounds the share of pulls that they got.
    assert (env.unwrapped.total_regret - before) / 0.2 / 10_000 < 0.1


def test_it_learns_a_contextual_bandit():
    model = PBRL("pbrl_gym/ContextualBandit-v0", seed=0).learn(2000)
    assert model.predict(np.arange(4), deterministic=True)[0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("make", "steps", "threshold"),
    [
        (lambda: TimeLimit(Dock(), 100), 8000, 3000),
        (lambda: TimeLimit(River(), 100), 6000, 40),
        (lambda: TimeLimit(Room(0), 100), 5000, 0.9),
        (lambda: TimeLimit(Room(10), 100), 8000, 17.5),
        (Largest, 5000, 0.8),
    ],
    ids=["dock", "river", "sparse room", "shaped room", "largest"],
)
def test_it_learns_tasks_unlike_those(make, steps, threshold):
    assert score(PBRL(make(), seed=0).learn(steps), make, 100) > threshold


@pytest.mark.parametrize(("seen", "offset", "paid"), [(1000, 1e9, 0.001), (0.001, 0, 1000)])
def test_units_and_declared_bounds_do_not_matter(seen, offset, paid):
    def make():
        env = TransformReward(gym.make("MountainCar-v0"), lambda reward: reward * paid)
        space = spaces.Box(-np.inf, np.inf, (2,), float)
        return TransformObservation(env, lambda x: x.astype(float) * seen + offset, space)

    assert score(PBRL(make(), seed=0).learn(8000), make, 10) / paid > -125


@pytest.mark.parametrize("offset", [-1e4, 0, 1e4])
def test_with_tiles_an_offset_in_the_rewards_does_not_matter(offset):
    env = match(True, actions=spaces.Discrete(4), offset=offset)
    assert PBRL(env, seed=0).learn(1000).history.returns[-300:].mean() - offset > 0.9


@pytest.mark.parametrize(("continuous", "actions"), [(False, 1024), (True, 64)])
def test_it_finds_one_action_among_many(continuous, actions):
    env = match(continuous, actions=spaces.Discrete(actions))
    model = PBRL(env, seed=0).learn(12_000)
    assert [model.predict(each, deterministic=True)[0] for each in env.shown] == [actions - 1, 0]


def test_a_dimension_that_starts_to_vary_late_is_noticed():
    env = Match(LINE, (ENDS[0], ENDS[0]))
    model = PBRL(env, seed=0).learn(10_000)
    env.shown = ENDS
    assert model.learn(10_000).history.returns[-1000:].mean() > 0.9


def test_given_bins_and_bounds_set_the_resolution():
    def learned(**settings):
        return PBRL(match(True), seed=0, **settings).learn(1000).history.returns[-300:].mean()

    assert learned(bounds=[(0, 1)]) > 0.9
    assert learned(bounds=[(-1e6, 3e6)]) < 0.7
    assert learned(bounds=[(-1000, 3000)], bins=10_000) > 0.9


def test_it_learns_from_interleaved_environments():
    def trained(seed):
        return PBRL(gym.make_vec("CartPole-v1", 8, "sync"), seed=seed).learn(8000)

    assert np.median([score(trained(seed), "CartPole-v1") for seed in range(3)]) > 450


def test_it_learns_under_vec_normalize():
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    model = PBRL(VecNormalize(make_vec_env("CartPole-v1", 2)), seed=0).learn(12_000)
    assert model.history.lengths[-6:].mean() > 350


def test_rounds_learn_apart():
    result = run_rounds(PBRL, "CartPole-v1", rounds=8, episodes=30, seed=0)
    assert result.mean_lengths[0] < 50 < 300 < result.mean_lengths[-1]


# Files.


def test_a_long_run_stays_solved_small_and_resumable():
    model, file = PBRL("CartPole-v1", seed=1).learn(200_000), io.BytesIO()
    episodes = len(model.history)
    model.learn(500, lambda *_: len(model.history) == episodes, reset_num_timesteps=False)
    model.save(file)
    assert file.tell() < 5e6
    file.seek(0)
    loaded = PBRL.load(file, "CartPole-v1")
    for each in model, loaded:
        each.learn(70_000, reset_num_timesteps=False)
    assert_same(model, loaded)
    assert score(loaded, "CartPole-v1") >= 475


@pytest.mark.parametrize(
    ("task", "path", "value"),
    [
        ("FrozenLake-v1", ("seen",), 16),
        ("FrozenLake-v1", ("totals", "cursor"), 99),
        ("FrozenLake-v1", ("states", "visits"), 0),
        ("FrozenLake-v1", ("pairs", "link"), 10**6),
        ("FrozenLake-v1", ("links", "state"), -1),
        ("FrozenLake-v1", ("links", "link"), 1),
        ("CartPole-v1", ("rows",), 2**20),
        ("CartPole-v1", ("replay", "actions"), 2),
        ("CartPole-v1", ("replay", "steps", "back"), 0),
        ("CartPole-v1", ("totals", "replay_due"), 1e18),
        ("CartPole-v1", ("replay", "points"), np.nan),
    ],
)
def test_a_damaged_memory_is_refused(task, path, value):
    saved = part = PBRL(task, seed=0).learn(300).pack()
    for key in path:
        part = part[key]
    part[...] = value
    with pytest.raises(ValueError, match="out of range"):
        PBRL(task).unpack(saved)


def test_saved_values_are_not_read_through_other_tiles():
    saved = PBRL("CartPole-v1", seed=0).learn(300).pack()
    with pytest.raises(ValueError, match="other bins or bounds"):
        PBRL("CartPole-v1", bins=9).unpack(saved)
