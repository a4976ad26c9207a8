"""Every agent, through every interface, on actions that are not one `Discrete`."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from click.testing import CliRunner
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

from pbrl_gym import CVQNN, PBRL, UCB, Agent, QLearning, Thompson, TugOfWar
from pbrl_gym.cli import main
from pbrl_gym.experiments import compare, evaluate, run_rounds, tune
from pbrl_gym.sources import Normal
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import assert_same

SWING = "Pendulum-v1"
BOX = spaces.Box(np.float32([-1, 0]), np.float32([1, 8]))
TARGETS = {
    "Box": (BOX, [np.float32([1, 2]), np.float32([-0.5, 8])]),
    "MultiDiscrete": (spaces.MultiDiscrete([3, 2], start=[-1, 4]), [[1, 4], [-1, 5]]),
    "MultiBinary": (spaces.MultiBinary(3), [[1, 0, 1], [0, 1, 1]]),
    "Tuple": (spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, ())]), [(1, 0.25), (0, 1.0)]),
    "Dict": (
        spaces.Dict(on=spaces.MultiBinary(1), way=spaces.Discrete(3, start=1)),
        [{"on": [1], "way": 3}, {"on": [0], "way": 1}],
    ),
}


class Aim(gym.Env):
    """Shows one of two targets, and pays the share of the action's numbers that match it."""

    def __init__(self, actions, targets, continuous=False):
        self.action_space, self.continuous = actions, continuous
        self.observation_space = spaces.Box(0, 1, (1,)) if continuous else spaces.Discrete(2)
        self.targets = [spaces.flatten(actions, self._member(actions, each)) for each in targets]

    def _member(self, space, value):
        if isinstance(space, spaces.Tuple):
            return tuple(map(self._member, space, value))
        if isinstance(space, spaces.Dict):
            return {key: self._member(space[key], value[key]) for key in space}
        return np.asarray(value, space.dtype)[()]

    def _shown(self):
        return np.float32([self.which]) if self.continuous else self.which

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.which = int(self.np_random.integers(2))
        return self._shown(), {}

    def step(self, action):
        assert self.action_space.contains(self._member(self.action_space, action))
        matches = spaces.flatten(self.action_space, action) == self.targets[self.which]
        return self._shown(), float(matches.mean()), True, False, {}


@pytest.fixture(params=TARGETS)
def aim(request):
    return partial(Aim, *TARGETS[request.param])


@pytest.mark.parametrize(
    ("kind", "continuous"),
    [(PBRL, True), *((kind, False) for kind in (PBRL, QLearning, TugOfWar, UCB, Thompson))],
)
def test_each_agent_finds_the_best_action(kind, continuous, aim, tmp_path):
    bins = 5 if continuous and not Actions(aim().action_space).layout.discrete.all() else None
    kind(aim(continuous), seed=0, action_bins=bins).learn(6000).save(tmp_path / "model")
    model = Agent.load(tmp_path / "model")
    assert evaluate(model, aim(continuous), episodes=20).mean == 1
    observation = aim(continuous).reset(seed=0)[0]
    assert all(model.action_space.contains(model.predict(observation)[0]) for _ in range(50))


def test_the_circuit_takes_parts_as_one_joint_action():
    aim = partial(Aim, spaces.MultiBinary(2), [[1, 0], [0, 1]])
    assert evaluate(CVQNN(aim(), seed=0).learn(2000), aim, episodes=20).mean == 1


@pytest.mark.parametrize("mode", list(gym.vector.AutoresetMode))
def test_on_gymnasiums_vectors(aim, mode):
    model = PBRL(gym.vector.SyncVectorEnv([aim] * 3, autoreset_mode=mode), seed=0).learn(900)
    assert evaluate(model, aim, episodes=20).mean == 1
    batch = model.predict(np.array([0, 1, 1]))[0]
    assert gym.vector.utils.batch_space(model.action_space, 3).contains(batch)


def test_on_sb3s_vectors(aim):
    model = PBRL(DummyVecEnv([aim] * 3), seed=0).learn(900)
    assert evaluate(model, aim, episodes=20).mean == 1


@pytest.mark.parametrize("continuous", [False, True])
def test_pbrls_cost_grows_with_the_sum_of_the_levels(continuous):
    targets = np.random.default_rng(0).integers(3, size=(2, 20))
    aim = partial(Aim, spaces.MultiDiscrete([3] * 20), targets, continuous)
    model = PBRL(aim(), seed=0).learn(6000)
    assert model.action_values(aim().reset()[0]).shape == (60,)
    assert evaluate(model, aim, episodes=20).mean > 0.8  # random actions get 0.56
    with pytest.raises(ValueError, match="3,486,784,401 joint actions"):
        QLearning(aim())


@pytest.mark.parametrize("continuous", [False, True])
def test_odds_and_thresholds_are_those_of_the_choices(continuous):
    env = Aim(spaces.MultiDiscrete([3, 2]), [[0, 1], [2, 0]], continuous)
    model, observation = PBRL(env, seed=0).learn(70 if continuous else 5), env.reset()[0]
    chosen = model.predict(np.array([observation] * 40_000))[0]
    # Tiles have a value for each level of each part, and a table for each joint action.
    indices = np.add(chosen, [0, 3]).ravel() if continuous else chosen @ [2, 1]
    odds = model.action_probabilities(observation)
    np.testing.assert_allclose(np.bincount(indices, minlength=len(odds)) / 40_000, odds, atol=0.03)
    assert model.thresholds_at(observation).shape == ((3,) if continuous else (5,))


def test_the_pendulum_is_swung_up_with_the_full_torque():
    model = PBRL(SWING, seed=0).learn(40_000)
    assert evaluate_policy(model, make_vec_env(SWING, 4, seed=0), 40)[0] > -230
    model.observation_space.seed(0)
    torques = model.predict(np.array([model.observation_space.sample() for _ in range(200)]))[0]
    assert (torques.shape, torques.dtype) == ((200, 1), np.float32)
    assert (torques.min(), torques.max()) == (-2, 2)


@pytest.mark.parametrize("task", [SWING, "MountainCarContinuous-v0"])
def test_twins_change_no_answer(task):
    compiled, looped = (
        PBRL(task, seed=1, action_bins=7, engine=each).learn(2500)
        for each in ("compiled", "python")
    )
    assert_same(compiled, looped)
    without_twin = gym.wrappers.TransformReward(gym.make(task), float)
    scores = [evaluate(compiled, env, episodes=3).returns for env in (task, without_twin)]
    np.testing.assert_array_equal(*scores)


def test_action_bins_are_saved_and_cannot_change(tmp_path):
    model = PBRL(SWING, seed=0, action_bins=9).learn(400)
    model.save(tmp_path / "model")
    loaded = PBRL.load(tmp_path / "model", SWING)
    assert loaded.action_bins == 9 and "action_bins=9" in repr(loaded)
    assert_same(*(each.learn(300, reset_num_timesteps=False) for each in (model, loaded)))
    with pytest.raises(ValueError, match="action_bins cannot change"):
        PBRL.load(tmp_path / "model", action_bins=3)


@pytest.mark.parametrize("continuous", [False, True])
def test_an_entropy_channel_has_a_sample_for_each_comparison(continuous):
    env = EntropyObservation(Aim(*TARGETS["Box"], continuous), Normal())
    assert env.observation_space["entropy"].shape == (5 + 5,)
    assert PBRL(env).actions.levels == ((31, 31) if continuous else (5, 5))
    env = EntropyObservation(Aim(*TARGETS["Box"], continuous), Normal(), action_bins=5)
    assert env.observation_space["entropy"].shape == (3 + 3,)
    plain = Aim(*TARGETS["Box"], continuous)
    built_in = PBRL(plain, seed=4, source=Normal(), action_bins=5).learn(500)
    assert_same(PBRL(env, seed=4).learn(500), built_in)
    with pytest.raises(ValueError, match="needs 8 samples"):
        PBRL(env, action_bins=9)


@pytest.mark.parametrize("kind", [PBRL, QLearning])
def test_rounds_agree_between_engines(kind):
    compiled, looped = (
        run_rounds(kind, SWING, rounds=48, episodes=4, engine=each).round_returns
        for each in ("compiled", "python")
    )
    error = np.sqrt((compiled.var() + looped.var()) / 48)
    assert abs(compiled.mean() - looped.mean()) < 4 * error < 200


def test_rounds_learn_parts(aim):
    assert run_rounds(PBRL, aim, rounds=2, episodes=300).mean_returns[-50:].mean() > 0.9


def test_compare_enters_only_agents_that_can_act():
    result = compare(SWING, steps=200, seeds=1, eval_every=200, episodes=2)
    names = [run.agent.split()[0] for run in result.runs]
    assert names == ["PBRL", "QLearning", "PPO", "A2C", "SAC", "TD3"]
    assert not result.failures and result.protocol.threshold == -200
    result = compare(partial(Aim, *TARGETS["Dict"]), steps=400, seeds=1, eval_every=400)
    assert len(result.runs) == 2 and result.runs[0].scorings[-1].score == 1


def test_tune_searches_action_bins():
    aim = partial(Aim, spaces.Box(0, 3, (1,)), [[1], [2]])
    found = tune(PBRL, aim, space={"action_bins": [2, 3, 4]}, rounds=2, episodes=60, trials=6)
    assert found.best["action_bins"] == 4


def test_the_command_line_trains_and_scores(tmp_path):
    path = str(tmp_path / "model.zip")
    arguments = ["train", SWING, "--steps", "600", "--set", "action_bins=3", "--save", path]
    trained = CliRunner().invoke(main, arguments).output
    scored = CliRunner().invoke(main, ["evaluate", path]).output
    assert "action_bins=3" in trained
    assert scored.partition("greedy: ")[2] == trained.partition("greedy: ")[2] != ""
