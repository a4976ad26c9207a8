"""`from_spaces`, and `act` and `observe` on one transition at a time."""

import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from hypothesis import given
from hypothesis import strategies as st

from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.envs import paper
from pbrl_gym.jit import plain
from pbrl_gym.sources import Normal
from tests.agents.own_loop import CASES, SEED, Case, Loop
from tests.toys import Script, assert_same

RATE, GAMMA = 0.5, 0.75


@pytest.fixture(params=CASES)
def case(request):
    return Case(request.param)


def q_learner(states=None, actions=None, **settings):
    spaces = states or Discrete(4), actions or Discrete(2)
    return QLearning.from_spaces(*spaces, seed=0, learning_rate=RATE, gamma=GAMMA, **settings)


def end_of_an_episode(model, after):
    ends = model.history.lengths.cumsum()
    return int(ends[ends > after][0])


def test_the_loop_equals_learn(case):
    learned, looped, loop = case.on_env().learn(0), case.from_spaces(), Loop(case.env())
    for steps in 1, 1, 98, 1200:
        assert_same(loop.run(looped, steps), learned.learn(steps, reset_num_timesteps=False))
    assert looped.num_timesteps == 1300 and len(looped.history) >= 6
    assert looped.env is None


def test_the_loop_warms_a_grid_up():
    model = Case("q").from_spaces()
    before = model.grid.edges.copy()
    loop = Loop(gym.make("CartPole-v1"))
    assert not loop.run(model, 400).q_table.any()
    assert loop.run(model, 200).q_table.any()
    assert not np.array_equal(model.grid.edges, before)


def test_the_source_is_the_one_given():
    env = gym.make("FrozenLake-v1")
    model = PBRL.from_spaces(env.observation_space, env.action_space, seed=SEED, source=Normal())
    learned = PBRL("FrozenLake-v1", seed=SEED, source=Normal(), engine="python").learn(500)
    assert_same(Loop(env).run(model, 500), learned)


def test_a_rule_in_plain_python():
    class Plain(QLearning):
        def make_rule(self):
            rule = super().make_rule()
            parts = {name: plain(getattr(rule, name)) for name in ("choose", "update", "values")}
            return dataclasses.replace(rule, interpreted=True, **parts)

    # The default rate comes from float32 counts, which NumPy and numba round differently.
    env, settings = gym.make("Taxi-v4"), {"seed": SEED, "masked": True, "learning_rate": RATE}
    compiled = QLearning("Taxi-v4", engine="python", **settings).learn(250)
    model = Plain.from_spaces(env.observation_space, env.action_space, **settings)
    assert_same(Loop(env).run(model, 250), compiled)
    assert_same(Plain("Taxi-v4", **settings).learn(250), compiled)


def test_the_papers_rule_is_told_what_a_cartpole_would_tell_it():
    env = gym.make("CartPole-v1")
    spaces = env.observation_space, env.action_space
    with pytest.raises(ValueError, match='failure="terminated"'):
        PBRL.from_spaces(*spaces, rule="paper")
    model = PBRL.from_spaces(
        *spaces, seed=SEED, rule="paper", failure="terminated", bins=6, bounds=paper.BOUNDS
    )
    assert_same(Loop(env).run(model, 500), Case("pbrl-paper").on_env().learn(500))


def test_from_spaces_refuses_what_is_no_space_or_setting():
    with pytest.raises(TypeError, match="two Gymnasium spaces"):
        PBRL.from_spaces(4, Discrete(2))
    with pytest.raises(TypeError, match="gama"):
        PBRL.from_spaces(Discrete(4), Discrete(2), gama=0.9)
    with pytest.raises(ValueError, match="no environment"):
        q_learner().learn(10)


# Late, out of order and overridden.

STATES = st.integers(0, 3)
TRANSITIONS = st.tuples(
    STATES, st.integers(0, 1), st.floats(-8, 8), STATES, st.booleans(), st.booleans()
)


@given(st.lists(TRANSITIONS | STATES, max_size=40))
def test_any_order_of_calls_gives_the_update_by_hand(calls):
    model, q = q_learner(), np.zeros((4, 2))
    episodes, rewards, at, steps = [], [], None, 0
    for call in calls:
        if isinstance(call, int):
            model.act(call)
            continue
        model.observe(*call)
        state, action, reward, after, terminated, truncated = call
        ahead = 0.0 if terminated else GAMMA * q[after].max()
        q[state, action] += RATE * (reward + ahead - q[state, action])
        rewards, at, steps = [*(rewards if state == at else []), reward], after, steps + 1
        if terminated or truncated:
            episodes.append(rewards)
            at = None
    np.testing.assert_array_equal(model.q_table, q)
    assert model.num_timesteps == steps
    assert model.history.lengths.tolist() == [len(each) for each in episodes]
    assert model.history.returns.tolist() == pytest.approx([sum(each) for each in episodes])


def test_acting_ahead_leaves_the_episode_whole():
    case = Case("pbrl-paper")
    loop, late = Loop(case.env()), case.from_spaces()
    prompt = loop.run(case.from_spaces(), 300)
    for step, later in zip(loop.transitions, np.roll(np.arange(300), -7), strict=True):
        late.act(loop.transitions[later].observation)
        step.give(late)
    assert_same(late, prompt)


@pytest.mark.parametrize("kind", [PBRL, TugOfWar, UCB, Thompson, CVQNN])
def test_a_bandit_learns_from_rewards_in_reverse_order(kind):
    model, rng = kind.from_spaces(Discrete(2), Discrete(3), seed=0), np.random.default_rng(0)
    for _ in range(40):
        pulls = [(context, model.act(context)) for context in rng.integers(2, size=10)]
        for context, arm in reversed(pulls):
            model.observe(context, arm, rng.normal(arm == 2 * context, 0.1), context, True)
    assert model.predict([0, 1], deterministic=True)[0].tolist() == [0, 2]
    assert model.history.lengths.tolist() == [1] * 400


@pytest.mark.parametrize("kind", [TugOfWar, UCB, Thompson, CVQNN])
def test_a_bandit_refuses_a_longer_episode(kind):
    model = kind.from_spaces(Discrete(2), Discrete(3), seed=0)
    with pytest.raises(ValueError, match="at step 1, the episode did not end"):
        model.observe(0, 1, 1.0, 1, False)
    assert_same(model, kind.from_spaces(Discrete(2), Discrete(3), seed=0))


def test_an_override_is_what_is_learned():
    model = q_learner(actions=Discrete(2, start=5))
    other = 11 - model.act(1)
    model.observe(1, other, 2.0, 2, True)
    assert np.argwhere(model.q_table).tolist() == [[1, other - 5]]


@pytest.mark.parametrize(("start", "punished"), [(1, -8 * 0.5), (3, 0)])
def test_a_failure_is_not_traced_across_a_gap(start, punished):
    settings = {"failure": "terminated", "delta_th": 1, "penalty": 8, "gamma": 0.5}
    model = PBRL.from_spaces(Discrete(4), Discrete(2), rule="paper", seed=0, **settings)
    model.observe(0, 1, 1.0, 1, False)
    model.observe(start, 1, 1.0, 2, True)
    assert model.thresholds[[0, start], 0].tolist() == [1 + punished, -8]
    assert model.history.lengths.tolist() == [2 if punished else 1]


def test_replay_carries_no_reward_across_a_gap():
    model = PBRL.from_spaces(Box(0, 1, (1,)), Discrete(2), seed=0, gamma=0.9)
    for _ in range(150):
        for action in range(2):
            model.observe([0.0], action, 0.0, [0.3], False)
            model.observe([1.0], action, 1.0, [1.0], True)
            model.observe([0.3], action, 0.0, [0.3], True)
    np.testing.assert_allclose(model.action_values([[0.0], [1.0]]), [[0, 0], [1, 1]], atol=0.05)


@pytest.mark.parametrize(("low", "width"), [(-2.0, 4.0), (1550.0, 0.002), (1e9, 1.0)])
@given(level=st.integers(0, 4), off=st.floats(-0.45, 0.45))
def test_a_box_action_counts_as_its_nearest_level(low, width, level, off):
    model = q_learner(actions=Box(low, low + width, (1,), np.float64), action_bins=5)
    model.observe(0, [low + width * np.clip(level + off, 0, 4) / 4], 1.0, 0, True)
    assert np.flatnonzero(model.q_table[0]).tolist() == [level]


def test_the_parts_of_an_action_are_numbered_row_major():
    model = q_learner(actions=MultiDiscrete([2, 3], start=[1, -1]))
    model.observe(0, [2, 0], 1.0, 0, True)
    assert np.flatnonzero(model.q_table[0]).tolist() == [4]
    assert model.predict(0, deterministic=True)[0].tolist() == [2, 0]


# Masks.


@pytest.mark.parametrize("masked", [True, False])
def test_a_masked_action_is_neither_taken_nor_looked_ahead_to(masked):
    model = q_learner(masked=masked, epsilon=1.0)
    model.q_table[1] = 8, 4
    assert {model.act(0, [False, True]) for _ in range(40)} == {1}
    model.observe(0, 1, 0.0, 1, False, next_action_masks=[False, True])
    assert model.q_table[0, 1] == RATE * GAMMA * 4


def test_a_masked_model_insists_on_masks():
    model = q_learner(masked=True)
    with pytest.raises(ValueError, match="needs action_masks="):
        model.act(0)
    with pytest.raises(ValueError, match="needs next_action_masks="):
        model.observe(0, 1, 1.0, 1, False)
    with pytest.raises(ValueError, match="at step 1, the action mask allows nothing"):
        model.act(0, [0, 0])
    with pytest.raises(ValueError, match="at step 1, the action mask allows nothing"):
        model.observe(0, 1, 1.0, 1, False, next_action_masks=[0, 0])
    assert_same(model, q_learner(masked=True))
    model.observe(0, 1, 1.0, 1, True)
    assert model.q_table[0].tolist() == [0, RATE]


def test_the_mask_may_be_in_the_observation():
    space = Dict(state=Discrete(4), action_mask=MultiBinary(2))
    model = q_learner(space, masked=True, epsilon=1.0)
    model.q_table[1] = 8, 4
    first, second = ({"state": state, "action_mask": np.int8([0, 1])} for state in range(2))
    assert {model.act(first) for _ in range(40)} == {1}
    model.observe(first, 1, 0.0, second, False)
    assert model.q_table[0, 1] == RATE * GAMMA * 4
    with pytest.raises(ValueError, match="needs action_masks="):
        model.act({"state": 0})


def tiled(**settings):
    return PBRL.from_spaces(Box(0, 1, (1,)), Discrete(3), seed=0, **settings)


def test_the_mask_that_act_was_given_is_kept_after_a_gap():
    told, reminded = tiled(masked=True), tiled(masked=True)
    for model, again in (told, None), (reminded, [1, 0, 1]):
        model.observe([0.0], 0, 1.0, [0.5], False, next_action_masks=[1, 1, 0])
        model.observe([1.0], model.act([1.0], [1, 0, 1]), 1.0, [1.0], True, action_masks=again)
    assert_same(told, reminded)


def test_an_override_of_the_mask_counts_as_allowed():
    overridden, allowed = tiled(masked=True), tiled(masked=True)
    for model, mask in (overridden, [1, 0, 0]), (allowed, [1, 0, 1]):
        for step in range(100):
            model.observe([step / 100], 2, 1.0, [1.0], True, action_masks=mask)
    assert_same(overridden, allowed)


def test_a_copy_keeps_the_mask_of_a_model_that_needs_none():
    model = tiled()
    action = model.act([0.0], [0, 1, 1])
    copied = copy.deepcopy(model)
    for each in model, copied:
        each.observe([0.0], action, 1.0, [0.5], False, next_action_masks=[1, 1, 0])
    assert_same(copied, model)


# With an environment, files and copies.


@pytest.mark.parametrize("name", ["pbrl", "pbrl-paper", "pbrl-masked", "q"])
@pytest.mark.parametrize("engine", ["python", "compiled"])
def test_learn_and_the_loop_take_turns(name, engine):
    case = Case(name)
    whole = case.on_env().learn(1500)
    model = case.kind(case.task, seed=SEED, engine=engine, **case.settings).learn(205)
    loop = Loop(case.env())
    loop.run(case.from_spaces(), 205)
    loop.env, handover = model.env, end_of_an_episode(whole, 700)
    loop.run(model, handover - 206)
    # The loop resets after an episode, and so does `learn` before one.
    action = model.act(loop.observation, loop.mask(model))
    after, reward, *ends, loop.info = model.env.step(action)
    model.observe(
        loop.observation, action, reward, after, *ends, next_action_masks=loop.mask(model)
    )
    assert_same(model.learn(1500 - handover, reset_num_timesteps=False), whole)


def test_learn_does_not_carry_on_with_the_users_episode():
    model = QLearning(Script([(1, 1.0, False, False), (2, 1.0, True, False)]), seed=0)
    for _ in range(2):
        model.observe(3, 0, 50.0, 3, False)
        model.learn(3, reset_num_timesteps=False)
        model.env.actions.clear()
    assert (model.num_timesteps, model.history.returns.tolist()) == (8, [2, 2])
    model.learn(2).observe(3, 0, 50.0, 3, True)
    assert (model.num_timesteps, model.history.returns.tolist()) == (3, [2, 50])


@pytest.mark.parametrize("name", ["pbrl-discrete", "pbrl-paper"])
def test_the_loop_before_and_after_a_vector_environment(name, tmp_path):
    case = Case(name)
    model = Loop(case.env()).run(case.from_spaces(), 100)
    model.set_env(gym.make_vec(case.task, 3, "sync"))
    model.learn(300, reset_num_timesteps=False).save(tmp_path / "model")
    loaded = PBRL.load(tmp_path / "model")
    assert_same(Loop(case.env()).run(model, 300), Loop(case.env()).run(loaded, 300))
    before = model.num_timesteps
    assert 300 <= model.learn(300, reset_num_timesteps=False).num_timesteps - before < 303


def test_summaries_show_the_loops_episodes_after_a_monitored_environment():
    env = gym.wrappers.RecordEpisodeStatistics(Script([(1, 1.0, True, False)]))
    model = QLearning(env, seed=0).learn(2)
    model.observe(0, 0, 7.0, 1, True)
    assert [each["r"] for each in model.ep_info_buffer] == [1, 1, 7]


def test_the_loop_is_in_the_environments_units_under_vec_normalize():
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    env = vec_env.VecNormalize(vec_env.DummyVecEnv([lambda: gym.make("MountainCar-v0")]))
    model = QLearning(env, seed=0, learning_rate=1.0).learn(600)
    raw = np.float32([-0.5, 0.0])
    model.observe(raw, 1, 99.0, raw, True)
    assert model.action_values(env.normalize_obs(raw))[1] == 99


def test_saving_between_episodes_changes_nothing(case, tmp_path):
    whole = Loop(case.env()).run(case.from_spaces(), 800)
    loop, boundary = Loop(case.env()), end_of_an_episode(whole, 300)
    loop.run(case.from_spaces(), boundary).save(tmp_path / "model")
    assert_same(loop.run(case.kind.load(tmp_path / "model"), 800 - boundary), whole)


def test_a_model_saved_before_a_reward_learns_it_after_loading(tmp_path):
    model = q_learner()
    model.observe(0, 0, 4.0, 1, False)
    action = model.act(1)
    model.save(tmp_path / "model")
    loaded = QLearning.load(tmp_path / "model")
    for each in model, loaded:
        each.observe(1, action, 2.0, 2, True)
    np.testing.assert_array_equal(loaded.q_table, model.q_table)
    assert (model.history.returns.tolist(), loaded.history.returns.tolist()) == ([6], [2])
    assert [model.act(3) for _ in range(30)] == [loaded.act(3) for _ in range(30)]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_carries_on_in_the_middle_of_a_step(case, clone):
    loop = Loop(case.env())
    original = loop.run(case.from_spaces(), 75)
    copied = loop.run(loop.run(original, 2, between=clone), 100)
    assert_same(copied, case.on_env().learn(177))
    assert original.num_timesteps == 75


def test_set_random_seed(case):
    model = case.from_spaces(seed=99)
    loop = Loop(case.env())
    if not model.grid.warm_up.any():  # a warm-up would count this observation
        model.act(loop.observation, loop.mask(model))
    model.set_random_seed(SEED)
    assert_same(loop.run(model, 300), case.on_env().learn(300))


def test_predicting_and_saving_change_nothing(case, tmp_path):
    loop, other = Loop(case.env()), case.env().reset(seed=9)[0]

    def look(model):
        model.predict(other)
        if model.num_timesteps == 150:
            model.save(tmp_path / "model")
        return model

    assert_same(loop.run(case.from_spaces(), 300, between=look), case.on_env().learn(300))


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.act(0),
        lambda model: model.observe(0, 0, 1.0, 1, True),
        lambda model: model.observe([0], [0], [1.0], [1], [True]),
    ],
)
def test_a_callback_may_not_act_or_observe(call):
    def callback(found, _):
        with pytest.raises(ValueError, match="not possible during learn"):
            call(found["self"])

    case = Case("pbrl-discrete")
    assert_same(case.on_env().learn(50, callback), case.on_env().learn(50))


# What may be given.


@pytest.mark.parametrize(
    "reward", [2, np.float32(2), np.int8(2), np.array(2.0), np.array([2.0]), [2.0]], ids=repr
)
@pytest.mark.parametrize("flag", [True, 1, np.True_, np.array([True])], ids=repr)
def test_forms_of_one_reward_and_flag(reward, flag):
    model = q_learner(Box(0, 1, (1,)), bins=2, bounds=[(0, 1)])
    model.observe(np.float32([0.9]), 1, reward, np.float32([0.1]), flag)
    assert model.q_table.tolist() == [[0, 0], [0, RATE * 2]]
    assert model.history.returns.tolist() == [2]


def test_one_transition_may_pass_a_boxs_bounds_as_in_learn():
    model = q_learner(Box(0, 1, (1,)), bins=2, bounds=[(0, 1)])
    model.observe([7.0], 1, 2.0, [-7.0], True)
    assert model.q_table.tolist() == [[0, 0], [0, RATE * 2]]


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (0, 4, "observation is 4, which is not in"),
        (0, 0.5, "observation is 0.5"),
        (0, "1", "observation is refused"),
        (0, [1, 2], "shape"),
        (0, 10**400, "observation is refused"),
        (1, 2, "action is 2, which is not in"),
        (1, None, "action is NaN"),
        (2, np.nan, "reward is NaN"),
        (2, "1", "reward must be one number"),
        (2, None, "reward must be one number"),
        (2, 1j, "outcome is refused"),
        (2, 10**400, "outcome is refused"),
        (3, -1, "in the next observation"),
        (4, 2, "must be True or False"),
        (5, "no", "truncated must be one number or bool"),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_a_bad_transition_is_refused_and_the_episode_goes_on(place, value, cause):
    model, untroubled, good = q_learner(), q_learner(), [1, 1, 1.0, 2, True, False]
    for each in model, untroubled:
        each.observe(0, 0, 1.0, 1, False)
    with pytest.raises(ValueError, match=f"at step 2, .*{cause}"):
        model.observe(*good[:place], value, *good[place + 1 :])
    for each in model, untroubled:
        each.observe(*good)
    assert_same(model, untroubled)


@pytest.mark.parametrize(
    ("observation", "cause"),
    [
        (4, "not in Discrete"),
        (np.nan, "NaN"),
        ([0, 1], "one observation"),
        ("1", "real numbers"),
        (10**400, "one observation"),
        ((0, {}), "env.reset"),
    ],
    ids=lambda each: repr(each)[:20],
)
def test_act_refuses_a_bad_observation_and_draws_nothing(observation, cause):
    model, untroubled = q_learner(), q_learner()
    with pytest.raises(ValueError, match=cause):
        model.act(observation)
    assert [model.act(0) for _ in range(30)] == [untroubled.act(0) for _ in range(30)]
