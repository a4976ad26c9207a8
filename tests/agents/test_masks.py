"""A masked action is never taken, and never counts in a value that is looked ahead to."""

from functools import partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv

from pbrl_gym import CVQNN, PBRL, UCB, Agent, QLearning, Thompson, TugOfWar
from pbrl_gym.cli import main
from pbrl_gym.engine import Rule, below, kernel
from pbrl_gym.experiments import compare, evaluate, run_rounds
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import assert_same

TAXI = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
PAYS = np.array([0.1, 0.4, 0.7, 1.0])


class Menu(gym.Env):
    """Allows some of four actions at random, says which in one of three ways, and insists."""

    def __init__(self, where="info", length=1, continuous=False, empty_at=None):
        self.where, self.length, self.empty_at, self.steps = where, length, empty_at, 0
        self.action_space = spaces.Discrete(4, start=2)
        self.observation_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(1)
        self.state = np.float32([0.5]) if continuous else 0
        if where == "observation":
            parts = {"state": self.observation_space, "action_mask": spaces.MultiBinary(4)}
            self.observation_space = spaces.Dict(parts)

    def _show(self):
        self.mask = np.int8(self.np_random.random(4) < 0.5)
        self.mask[self.np_random.integers(4)] = 1
        self.mask *= self.steps != self.empty_at
        if self.where == "observation":
            return {"state": self.state, "action_mask": self.mask}, {}
        return self.state, {"action_mask": self.mask} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age = 0
        return self._show()

    def step(self, action):
        assert self.mask[action - 2]
        reward = PAYS[action - 2] - PAYS[self.mask > 0].max()  # 0 for the best that is allowed
        self.age, self.steps = self.age + 1, self.steps + 1
        observation, info = self._show()
        return observation, reward, self.length == 1, self.age == self.length, info


def menu(where, **keywords):
    env = Menu(where, **keywords)
    return ActionMasker(env, lambda env: env.mask > 0) if where == "method" else env


@pytest.fixture(params=["method", "info", "observation"])
def where(request):
    return request.param


@pytest.mark.parametrize("kind", [PBRL, QLearning, CVQNN, TugOfWar, UCB, Thompson])
def test_each_agent_takes_the_best_that_is_allowed(kind, where):
    model = kind(menu(where), seed=0, masked=True).learn(2000)
    assert model.n_states == 1
    assert evaluate(model, partial(menu, where), episodes=50).mean == 0


def test_tiles_do_too(where, tmp_path):
    make = partial(menu, where, continuous=True, length=5)
    model = PBRL(make(), seed=0, masked=True).learn(3000)
    assert evaluate(model, make, episodes=20).mean == 0
    model.save(tmp_path / "model")
    loaded = PBRL.load(tmp_path / "model", make())
    assert_same(*(each.learn(200, reset_num_timesteps=False) for each in (model, loaded)))


@pytest.mark.parametrize("length", [1, 4])
@pytest.mark.parametrize("mode", [*gym.vector.AutoresetMode, "sb3"])
def test_on_vectors(where, mode, length):
    makes = [partial(menu, where, length=length)] * 3
    if mode == "sb3":
        vector = DummyVecEnv(makes)
    else:
        vector = gym.vector.SyncVectorEnv(makes, autoreset_mode=mode)
    model = QLearning(vector, seed=0, masked=True, gamma=0.1).learn(1500)
    assert evaluate(model, makes[0], episodes=20).mean == 0


def test_with_an_entropy_channel(where):
    wrapped = PBRL(EntropyObservation(menu(where)), seed=0, masked=True).learn(300)
    assert_same(wrapped, PBRL(menu(where), seed=0, masked=True).learn(300))


class Door(gym.Env):
    """Any action leads to a room. There, action 1 pays 100 and action 0 pays 1."""

    action_space = spaces.Discrete(2)

    def __init__(self, continuous):
        self.observation_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(2)
        self.show = (lambda state: np.float32([state])) if continuous else int
        self.locked = False

    def action_masks(self):
        return [True, not (self.locked and self.inside)]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.inside = False
        return self.show(0), {}

    def step(self, action):
        was_inside, self.inside = self.inside, True
        return self.show(1), was_inside * (1.0 + 99 * action), was_inside, False, {}


@pytest.mark.parametrize(("kind", "continuous"), [(QLearning, 0), (PBRL, 0), (PBRL, 1)])
def test_a_masked_action_is_not_looked_ahead_to(kind, continuous):
    env = Door(continuous)
    model = kind(env, seed=0, masked=True, gamma=0.5, learning_rate=0.3).learn(1000)
    assert model.action_values(env.show(0)).max() == pytest.approx(50, rel=0.2)
    env.locked = True
    model.learn(200_000 if continuous else 600)  # until the replay has forgotten the open door
    assert model.action_values(env.show(0)).max() == pytest.approx(0.5, abs=0.2)


class Pairs(gym.Env):
    """Two parts, with one level of each masked at random. It pays for high levels."""

    action_space = spaces.MultiDiscrete([3, 4])

    def __init__(self, continuous):
        self.observation_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(1)
        self.state = np.float32([0]) if continuous else 0

    def action_masks(self):
        return np.concatenate([np.arange(3) != self.out[0], np.arange(4) != self.out[1]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.out = self.np_random.integers([3, 4])
        return self.state, {}

    def step(self, action):
        assert (action != self.out).all()
        return self.state, float((action - [2, 3] + (self.out == [2, 3])).sum()), True, False, {}


@pytest.mark.parametrize(("kind", "continuous"), [(QLearning, 0), (PBRL, 0), (PBRL, 1)])
def test_each_part_has_a_mask_of_its_own(kind, continuous):
    model = kind(Pairs(continuous), seed=0, masked=True).learn(5000)
    assert evaluate(model, Pairs(continuous), episodes=50).mean > -0.2


@pytest.mark.parametrize("kind", [PBRL, QLearning])
def test_taxi_in_both_engines_and_under_the_real_masker(kind):
    masker = ActionMasker(gym.make(TAXI), lambda env: env.unwrapped.action_mask(env.unwrapped.s))
    compiled = kind(TAXI, seed=0, masked=True, engine="compiled").learn(3000)
    assert_same(compiled, kind(TAXI, seed=0, masked=True, engine="python").learn(3000))
    assert_same(compiled, kind(masker, seed=0, masked=True).learn(3000))
    # Only an illegal pick-up or drop-off costs more than 1.
    assert (compiled.history.returns >= -compiled.history.lengths).all()
    scores = [evaluate(compiled, env, episodes=10).returns for env in (TAXI, masker)]
    np.testing.assert_array_equal(*scores)
    compiled.learn(100_000)
    assert evaluate_policy(compiled, Monitor(masker), 100)[0] > 6


def test_rounds_compare_and_the_command_line_pass_masks():
    assert run_rounds(QLearning, TAXI, rounds=8, episodes=3).mean_returns.max() < -200
    for engine in "compiled", "python":
        keywords = {"masked": True, "engine": engine}
        masked = run_rounds(QLearning, TAXI, agent_kwargs=keywords, rounds=8, episodes=3)
        assert masked.mean_returns.min() >= -200
    agents = [("pbrl", {"masked": True}), (MaskablePPO, {"n_steps": 64})]
    result = compare(partial(menu, "method"), agents, steps=256, seeds=1, eval_every=256)
    assert not result.failures and result.runs[0].scorings[-1].score == 0
    arguments = ["train", TAXI, "--steps", "20000", "--set", "masked=true"]
    printed = CliRunner().invoke(main, arguments).output
    assert "masked=True" in printed and float(printed.split("mean return ")[1].split()[0]) > 7


@pytest.mark.parametrize("kind", [PBRL, QLearning, CVQNN, TugOfWar, UCB, Thompson])
def test_any_model_predicts_within_a_mask(kind):
    model = kind.from_spaces(spaces.Discrete(1), spaces.Discrete(4), seed=0)
    model.observe(np.zeros(400, int), np.arange(400) % 4, np.tile(PAYS, 100), np.zeros(400), True)
    masks = np.tile([[1, 1, 0, 0], [0, 0, 1, 0], [1, 0, 1, 1]], (100, 1))
    chosen = model.predict(np.zeros(300, int), action_masks=masks)[0]
    assert masks[np.arange(300), chosen].all()
    greedy = model.predict(np.zeros(3, int), deterministic=True, action_masks=masks[:3])[0]
    assert greedy.tolist() == [1, 2, 3]
    assert model.predict(0, action_masks=[False, False, True, False])[0] == 2
    assert model.action_probabilities(0, masks[0])[2:].tolist() == [0, 0]


@pytest.mark.parametrize("continuous", [False, True])
def test_an_untrained_model_is_even_among_the_allowed(continuous):
    observation = np.float32([0]) if continuous else 0
    model = PBRL.from_spaces(Door(continuous).observation_space, spaces.Discrete(5), seed=0)
    odds = model.action_probabilities(observation, [1, 0, 1, 1, 1])
    np.testing.assert_allclose(odds, [0.25, 0, 0.25, 0.25, 0.25], atol=0.04)


class Nothing(NamedTuple):
    actions: int


@kernel
def choose_any(m, turn, state):
    return below(turn, m.actions)


@kernel
def ignore(m, turn, given, out=None):
    pass


def test_a_rule_that_knows_nothing_of_masks_keeps_to_them():
    class Aimless(Agent):
        def make_rule(self):
            return Rule(choose_any, ignore, ignore)

        def make_memory(self, lanes, slots):
            return Nothing(self.n_actions)

    assert Aimless(Menu(), seed=0, masked=True).learn(500).num_timesteps == 500


@pytest.mark.parametrize("vector", [False, True])
def test_a_mask_that_allows_nothing_names_the_step(where, vector):
    make = partial(menu, where, length=100, empty_at=7)
    model = PBRL(DummyVecEnv([make]) if vector else make(), masked=True)
    with pytest.raises(ValueError, match="at step 7, the action mask allows nothing"):
        model.learn(20)
    assert model.num_timesteps == 6


@pytest.mark.parametrize(
    ("mask", "cause"),
    [([0, 0], "allows nothing"), ([1, 0, 1], "shape"), ([0, 2], "True and False"), ("ab", "mask")],
)
def test_a_bad_mask_is_refused(mask, cause):
    with pytest.raises(ValueError, match=cause):
        QLearning(Door(False)).predict(0, action_masks=mask)


def test_masked_without_a_mask_is_refused():
    with pytest.raises(ValueError, match="needs a mask"):
        PBRL("FrozenLake-v1", masked=True).learn(1)
