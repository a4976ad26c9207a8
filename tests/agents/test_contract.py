"""What holds for every agent and every rule."""

import copy
import pickle
import random
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.wrappers import EntropyObservation
from tests.toys import Match, Script, Spoiled, assert_same, python

BANDIT = "pbrl_gym/ContextualBandit-v0"
DEFAULTS = [PBRL, QLearning, CVQNN, TugOfWar, UCB, Thompson]
CASES = {
    "pbrl": (PBRL, "CartPole-v1", {}),
    "pbrl-discrete": (PBRL, "FrozenLake-v1", {}),
    "pbrl-paper": (PBRL, "CartPole-v1", {"rule": "paper"}),
    "q": (QLearning, "CartPole-v1", {}),
    "q-paper": (QLearning, "pbrl_gym/PaperCartPole-v0", {"rule": "paper"}),
    "cvqnn": (CVQNN, BANDIT, {}),
    "cvqnn-paper": (CVQNN, "pbrl_gym/SwitchingBandit-v0", {"rule": "paper"}),
    "tow": (TugOfWar, BANDIT, {}),
    "ucb": (UCB, BANDIT, {}),
    "thompson": (Thompson, BANDIT, {}),
}


class Case:
    def __init__(self, kind, task, settings):
        self.kind, self.task, self.settings = kind, task, settings

    def __call__(self, env=None, **more):
        return self.kind(env or self.task, **{"seed": 3} | self.settings | more)

    def observations(self, n):
        env = gym.make(self.task)
        return np.array([env.reset(seed=seed)[0] for seed in range(n)])


@pytest.fixture(params=CASES)
def make(request):
    return Case(*CASES[request.param])


@pytest.fixture(params=DEFAULTS, ids=lambda kind: kind.__name__)
def kind(request):
    return request.param


def test_both_engines_give_one_answer(make):
    compiled, looped = make(engine="compiled").learn(3000), make(engine="python").learn(3000)
    assert (compiled.engine, looped.engine) == ("compiled", "python")
    assert compiled.num_timesteps == 3000
    assert_same(compiled, looped)
    assert compiled.env.np_random.random() == looped.env.np_random.random()


def test_the_seed_decides(make):
    runs = [make(seed=seed).learn(1500).history.returns.tolist() for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_single_steps_add_up(make, engine):
    stepped = make(engine=engine).learn(0)
    for _ in range(700):
        stepped.learn(1, reset_num_timesteps=False)
    assert_same(stepped, make().learn(7e2))


def test_callbacks_change_nothing_and_only_false_stops(make):
    seen = []
    watched = make().learn(900, callback=lambda found, _: seen.append(found["dones"][0]))
    assert (len(seen), sum(seen), watched.engine) == (900, len(watched.history), "python")
    watched.learn(
        500, lambda found, _: found["self"].num_timesteps < 950, reset_num_timesteps=False
    )
    assert watched.num_timesteps == 950
    assert_same(watched.learn(250, reset_num_timesteps=False), make().learn(1200))


def test_learn_restarts_the_count_and_keeps_the_tables(make):
    model = make().learn(1500)
    values = model.action_values(make.observations(5))
    model.learn(0)
    assert (model.num_timesteps, len(model.history)) == (0, 0)
    np.testing.assert_array_equal(model.action_values(make.observations(5)), values)


@pytest.mark.parametrize("channel", [False, True])
def test_resuming_equals_one_run(make, channel, tmp_path):
    def env():
        return EntropyObservation(gym.make(make.task)) if channel else gym.make(make.task)

    whole = make(env()).learn(2500)
    ends = whole.history.lengths.cumsum()
    boundary = int(ends[ends > 700][0])
    make(env()).learn(boundary).save(tmp_path / "model")
    make.kind.load(tmp_path / "model").save(tmp_path / "again")
    resumed = make.kind.load(tmp_path / "again", env())
    assert resumed.settings == whole.settings
    assert_same(resumed.learn(2500 - boundary, reset_num_timesteps=False), whole)


def test_resuming_in_a_new_process(tmp_path):
    wholes = {name: Case(*case)().learn(2500) for name, case in CASES.items()}
    for name, whole in wholes.items():
        ends = whole.history.lengths.cumsum()
        Case(*CASES[name])().learn(ends[ends > 700][0]).save(tmp_path / name)
    code = f"""
from pbrl_gym import Agent
for name in {list(CASES)}:
    model = Agent.load(name)
    model.set_env(model.origin["id"])
    model.learn(2500 - model.num_timesteps, reset_num_timesteps=False).save(name)
"""
    python(code, tmp_path)
    for name, whole in wholes.items():
        assert_same(type(whole).load(tmp_path / name), whole)


def test_copies_train_on_as_the_original(make):
    model = make().learn(700)
    model.predict(make.observations(1)[0])
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    model.learn(300, reset_num_timesteps=False)
    for each in copies:
        assert_same(each.learn(300, reset_num_timesteps=False), model)


def test_predicting_disturbs_nothing(make):
    before = random.getstate(), np.random.get_state()[1:3]  # noqa: NPY002
    model, batch = make(), make.observations(7)
    for _ in range(6):
        model.learn(201, reset_num_timesteps=False)
        model.predict(batch), model.predict(batch[0]), model.action_probabilities(batch)
    assert_same(model, make().learn(1206))
    np.testing.assert_equal((random.getstate(), np.random.get_state()[1:3]), before)  # noqa: NPY002


@pytest.mark.parametrize("deterministic", [False, True])
def test_predict_gives_usable_actions(make, deterministic):
    model, env = make().learn(800), gym.make(make.task)
    action, state = model.predict(env.reset(seed=0)[0], deterministic=deterministic)
    assert state is None and env.action_space.contains(action)
    env.step(action)
    for n in (1, 4, 5):
        assert model.predict(make.observations(n), deterministic=deterministic)[0].shape == (n,)
    with pytest.raises(ValueError, match=r"\(observation, info\)"):
        model.predict(env.reset())
    with pytest.raises(ValueError, match="shape"):
        model.predict(np.zeros((2, 3, 7)))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(make.observations(1)[0] * np.nan)


def test_probabilities_are_the_odds_behind_predict(make):
    model, observation = make().learn(560), make.observations(1)
    odds = model.action_probabilities(observation[0])
    actions = model.predict(observation.repeat(40_000, axis=0))[0]
    assert odds.sum() == pytest.approx(1)
    np.testing.assert_allclose(np.bincount(actions, minlength=len(odds)) / 40_000, odds, atol=0.012)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        ({"reward": np.nan}, "reward is NaN"),
        ({"reward": -np.inf}, "reward is -inf"),
        ({"reward": None}, "reward None"),
        ({"observation": np.nan}, "observation is NaN"),
    ],
)
def test_a_bad_step_is_named_and_harms_nothing(make, spoil, cause, tmp_path):
    env = gym.make(make.task)
    if "observation" in spoil:
        spoil = {"observation": np.full(env.observation_space.shape, spoil["observation"])}
    model = make(Spoiled(env, 601, **spoil))
    with pytest.raises(ValueError, match=f"step 601.*{cause}"):
        model.learn(1000)
    clean, batch = make().learn(600), make.observations(5)
    model.save(tmp_path / "model")
    loaded = make.kind.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.action_values(batch), clean.action_values(batch))
    assert model.learn(50, reset_num_timesteps=False).num_timesteps == 650


def test_the_rule_is_named(make, capsys):
    model = make(verbose=1).learn(100, progress_bar=True)
    printed = capsys.readouterr()
    assert "100/100" in printed.err
    for text in (repr(model), printed.out, printed.err):
        assert make.kind.__name__ in text and getattr(model.settings, "rule", "") in text


def test_bad_arguments_are_refused_by_name(make):
    make(device="cuda")
    for bad in ({"n_steps": 5}, {"policy_kwargs": {}}, {"gama": 1}, {"seed": -1}, {"engine": "c"}):
        with pytest.raises((TypeError, ValueError), match=next(iter(bad))):
            make(**bad)
    with pytest.raises(TypeError, match="no policy"):
        make.kind("MlpPolicy", gym.make(make.task))
    for steps in (-1, 1.5, np.nan, "many"):
        with pytest.raises((TypeError, ValueError), match="total_timesteps"):
            make().learn(steps)


box = partial(np.array, dtype=np.float32)
SPACES = {
    "start": (spaces.Discrete(3, start=-7), (-7, -5)),
    "multi": (spaces.MultiDiscrete([2, 3], start=[1, -1]), (np.array([1, 1]), np.array([2, -1]))),
    "binary": (spaces.MultiBinary(3), (np.int8([1, 0, 0]), np.int8([0, 0, 1]))),
    "square": (spaces.Box(0, 1, (2, 2)), (box([[0, 0], [0, 0.9]]), box([[0, 0.9], [0, 0]]))),
    "narrow": (spaces.Box(0, 1e-8, (1,)), (box([1e-9]), box([9e-9]))),
    "infinite": (spaces.Box(-np.inf, np.inf, (1,)), (box([5000]), box([7000]))),
    "placeholder": (spaces.Box(-3.4e38, 3.4e38, (1,)), (box([-0.001]), box([0.001]))),
    "too wide": (spaces.Box(-1e6, 1e6, (1,)), (box([3]), box([4]))),
    "integers": (spaces.Box(0, 9, (2,), np.int64), (np.array([3, 4]), np.array([4, 4]))),
    "tuple": (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3)]), ((0, 2), (1, 0))),
    "nested": (
        spaces.Dict(a=spaces.Discrete(2), b=spaces.Tuple([spaces.Box(-1, 1, ())])),
        ({"a": 1, "b": (box(-0.5),)}, {"a": 1, "b": (box(0.5),)}),
    ),
}


@pytest.mark.parametrize("name", SPACES)
def test_defaults_learn_every_space(kind, name, tmp_path):
    space, shown = SPACES[name]
    env = Match(space, shown, spaces.Discrete(5, start=-2))
    kind(env, seed=0).learn(4000).save(tmp_path / "model")
    model = kind.load(tmp_path / "model", env)
    assert [model.predict(each, deterministic=True)[0] for each in shown] == [2, -2]
    batched = gym.vector.utils.create_empty_array(space, 2)
    batch = gym.vector.utils.concatenate(space, shown, batched)
    assert model.predict(batch, deterministic=True)[0].tolist() == [2, -2]


@pytest.mark.parametrize(("scale", "offset"), [(1000, 0), (0.001, 0), (1, -50)])
def test_defaults_learn_at_any_reward_scale(kind, scale, offset):
    env = Match(actions=spaces.Discrete(4), scale=scale, offset=offset)
    returns = kind(env, seed=1).learn(3000).history.returns
    assert (returns[-1000:].mean() - offset) / scale > 0.85


@pytest.mark.parametrize("reward", [-1.0, 0.0])
def test_every_action_is_tried_and_ties_are_even(kind, reward):
    env = Script([(0, reward, True, False)], states=1, actions=5)
    model = kind(env, seed=0)
    np.testing.assert_allclose(model.action_probabilities(0), 0.2, atol=0.015)
    model.learn(1000)
    assert set(env.actions) == set(range(5))


def test_unusable_spaces_are_refused(kind):
    with pytest.raises(ValueError, match=r"dimensions \[0\] of the action are unbounded"):
        kind.from_spaces(spaces.Discrete(2), spaces.Box(0, np.inf, (1,)))
    with pytest.raises(ValueError, match=r"21,168 dimensions.*limit"):
        kind(Match(spaces.Box(0, 255, (84, 84, 3), np.uint8)))
    with pytest.raises(ValueError, match=r"1,000,000,000,000 states.*limit"):
        kind(Match(spaces.Discrete(10**12)))
    with pytest.raises(TypeError, match="Text"):
        kind(Match(spaces.Text(3)))
    with pytest.raises(ValueError, match="not in Discrete"):
        kind(Match(shown=(2, 2))).learn(5)


@pytest.mark.parametrize("kind", [CVQNN, TugOfWar, UCB, Thompson])
@pytest.mark.parametrize("engine", ["auto", "python"])
def test_bandit_agents_refuse_longer_episodes(kind, engine):
    with pytest.raises(ValueError, match="one step"):
        kind("CliffWalking-v1", engine=engine).learn(10)


@pytest.mark.parametrize("kind", [PBRL, QLearning])
@pytest.mark.parametrize(("flags", "value"), [((0, 1), 10), ((1, 0), 1), ((1, 1), 1)])
def test_a_timeout_is_not_terminal(kind, flags, value):
    env = Script([(0, 1.0, *map(bool, flags))], states=1)
    model = kind(env, seed=0, gamma=0.9).learn(20_000)
    assert model.action_values(0).max() == pytest.approx(value, rel=0.02)
