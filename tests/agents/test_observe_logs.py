"""`observe` on a whole log."""

import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from gymnasium.vector.utils import concatenate, create_empty_array
from hypothesis import given
from hypothesis import strategies as st

from pbrl_gym import PBRL, UCB, QLearning
from tests.agents.own_loop import CASES, Case, Loop
from tests.toys import assert_same


def stacked(space, members):
    return concatenate(space, members, create_empty_array(space, len(members)))


def as_arrays(model, rows):
    observations, actions, rewards, following, terminated, truncated = zip(*rows, strict=True)
    return [
        stacked(model.observation_space, observations),
        stacked(model.action_space, actions),
        np.array(rewards),
        stacked(model.observation_space, following),
        np.array(terminated),
        np.array(truncated),
    ]


def as_lists(model, rows):
    return [list(column) for column in zip(*rows, strict=True)]


def as_series(model, rows):
    """With an index that is not the rows' numbers, as after filtering a frame."""
    return [pd.Series(column, range(len(rows), 0, -1)) for column in as_lists(model, rows)]


FORMS = [as_arrays, as_lists, as_series]


def one_at_a_time(model, rows):
    for row in rows:
        model.observe(*row)
    return model


def random_rows(model, count):
    """Episodes with some gaps in them."""
    rng, observations, actions = (
        np.random.default_rng(0),
        model.observation_space,
        model.action_space,
    )
    observations.seed(0)
    actions.seed(0)
    rows, after = [], observations.sample()
    for _ in range(count):
        terminated, truncated, gap = (rng.random(3) < 0.1).tolist()
        before, after = observations.sample() if gap else after, observations.sample()
        rows.append((before, actions.sample(), rng.normal(), after, terminated, truncated))
    return rows


def small():
    return QLearning.from_spaces(Discrete(4), Discrete(2), seed=0)


def boxed():
    return PBRL.from_spaces(Box(-1, 1, (2,)), Box(-1, 1, (1,)), seed=0)


@pytest.mark.parametrize("name", CASES)
def test_a_log_equals_its_transitions(name):
    case = Case(name)
    loop, single, whole = Loop(case.env()), case.from_spaces(), case.from_spaces()
    loop.run(case.from_spaces(), 800)
    for step, mask in zip(loop.transitions, loop.masks, strict=True):
        step.give(single, action_masks=mask)
    following = [step.next_mask for step in loop.transitions]
    masks = {"action_masks": loop.masks, "next_action_masks": following} if whole.masked else {}
    whole.observe(*as_arrays(whole, [step[:6] for step in loop.transitions]), **masks)
    assert whole.num_timesteps == 800
    assert_same(whole, single)
    assert_same(Loop(case.env()).run(whole, 50), Loop(case.env()).run(single, 50))


def test_a_log_of_many_blocks_and_more_episodes_than_the_session_holds():
    rng, count = np.random.default_rng(0), 80_000
    states, actions = rng.integers(4, size=count + 1), rng.integers(2, size=count)
    columns = states[:-1], actions, rng.normal(size=count), states[1:], rng.random(count) < 0.6
    model = small()
    model.observe(*columns)
    assert_same(model, one_at_a_time(small(), zip(*(c.tolist() for c in columns), strict=True)))
    assert len(model.history) == columns[-1].sum()

    actions[-2], refused = 2, small()
    with pytest.raises(ValueError, match=f"in row {count - 2} of the log"):
        refused.observe(*columns)
    assert_same(refused, small())


@given(st.lists(st.integers(0, 60), max_size=6))
def test_a_log_may_be_cut_anywhere(cuts):
    model = small()
    rows = random_rows(model, 60)
    columns, cuts = as_arrays(model, rows), [0, *sorted(cuts), 60]
    for part in map(slice, cuts, cuts[1:]):
        model.observe(*(column[part] for column in columns))
    assert_same(model, one_at_a_time(small(), rows))


SPACES = {
    "flat": (Box(-1, 1, (2, 2)), Box(-1, 1, (2,))),
    "dict": (Dict(x=Box(-1, 1, (2,)), n=Discrete(3)), Tuple([Discrete(2), Box(0, 1, (1,))])),
    "tuple": (
        Tuple([Box(-1, 1, (1,)), Dict(bits=MultiBinary(2))]),
        Dict(a=MultiDiscrete([2, 3]), b=Discrete(3, start=-1)),
    ),
}


@pytest.mark.parametrize("count", [1, 2, 100])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("spaces", SPACES)
def test_forms_of_a_log(spaces, form, count):
    model, single = (PBRL.from_spaces(*SPACES[spaces], seed=0) for _ in range(2))
    rows = random_rows(model, count)
    model.observe(*form(model, rows))
    assert_same(model, one_at_a_time(single, rows))


def test_a_data_frame_holds_a_box_or_a_dict():
    frame = pd.DataFrame({"x": [0.5, -0.5, 0.25], "y": [1, 0, 1]})
    box, keyed = Box(-1, 1, (2,)), Dict(x=Box(-1, 1, ()), y=Discrete(2))
    for space, members in (box, frame.to_numpy()), (keyed, frame.to_dict("records")):
        model, single = (PBRL.from_spaces(space, Discrete(2), seed=0) for _ in range(2))
        model.observe(frame, frame.y, frame.x, frame, terminated=True)
        rows = zip(members, frame.y, frame.x, members, [True] * 3, strict=True)
        assert_same(model, one_at_a_time(single, rows))


@pytest.mark.parametrize("form", FORMS)
def test_masks_within_a_logs_observations(form):
    space = Dict(state=Discrete(2), action_mask=MultiBinary(2))
    model = QLearning.from_spaces(space, Discrete(2), masked=True, learning_rate=1.0, gamma=0.5)
    model.q_table[1] = 8, 4
    first, free, bound = (
        {"state": state, "action_mask": np.int8(mask)}
        for state, mask in [(0, [1, 1]), (1, [1, 1]), (1, [0, 1])]
    )
    rows = [(first, 0, 0.0, free, False, False), (first, 1, 0.0, bound, False, False)]
    model.observe(*form(model, rows))
    assert model.q_table[0].tolist() == [4, 2]


@pytest.mark.parametrize("column", [np.array, list, tuple, pd.Series])
def test_forms_of_a_logs_masks(column):
    model = QLearning.from_spaces(Discrete(2), Discrete(2), learning_rate=1.0, gamma=0.5)
    model.q_table[1] = 8, 4
    masks = column([np.int8([1, 1]), np.int8([0, 1])])
    model.observe([0, 0], [0, 1], [0, 0], [1, 1], False, next_action_masks=masks)
    assert model.q_table[0].tolist() == [4, 2]


@pytest.mark.parametrize(
    ("masks", "cause"),
    [
        (None, "needs next_action_masks="),
        ([[1, 1], [0, 0]], "in row 1 of the log, the action mask allows nothing"),
        ([[1, 1], [0, 2]], "in row 1 of the log, .*only True and False"),
        ([[1, 1], [1]], "in row 1 of the log, .*shape"),
        ([[1, 1]] * 3, "2 rewards, and its next mask column has 3"),
    ],
)
def test_a_logs_bad_masks_are_refused(masks, cause):
    model = QLearning.from_spaces(Discrete(2), Discrete(2), masked=True)
    with pytest.raises(ValueError, match=cause):
        model.observe([0, 0], [0, 1], [1, 1], [1, 1], False, next_action_masks=masks)
    assert model.num_timesteps == 0 and not model.q_table.any()


@pytest.mark.parametrize("spaces", SPACES)
def test_an_empty_log_changes_nothing(spaces):
    model, single = (PBRL.from_spaces(*SPACES[spaces], seed=0) for _ in range(2))
    rows = random_rows(model, 5)
    for row in rows:
        model.observe(*row)
        model.observe([], [], [], [], [], [])
    assert_same(model, one_at_a_time(single, rows))


@pytest.mark.parametrize("form", [as_lists, as_series])
@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (0, [0, 1.5], "dimension 1 of the observation is 1.5, which is not in Box"),
        (0, [np.nan, 0], "dimension 0 of the observation is NaN"),
        (0, [0, 0, 0], r"the observation is refused: it has shape \(3,\)"),
        (0, ["0", "1"], "the observation is refused: it must hold real numbers"),
        (1, [-1.01], "dimension 0 of the action is -1.01"),
        (1, 0.5, r"the action is refused: it has shape \(\)"),
        (2, np.inf, "the reward is inf"),
        (2, "1.5", "the reward is refused: it must hold real numbers"),
        (2, [1, 2], "the reward is refused: it has shape"),
        (3, [0, -np.inf], "in the next observation, dimension 1"),
        (4, 0.5, "terminated and truncated must be True or False"),
        (5, None, "the truncated flag is refused"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_learned(form, place, value, cause):
    model = boxed()
    rows = random_rows(model, 9)
    one_at_a_time(model, rows[:2])
    spoiled = [*rows[:7], (*rows[7][:place], value, *rows[7][place + 1 :]), rows[8]]
    with pytest.raises(ValueError, match=f"in row 7 of the log, {cause}.*nothing was learned"):
        model.observe(*form(model, spoiled))
    assert_same(one_at_a_time(model, rows[2:]), one_at_a_time(boxed(), rows))


@pytest.mark.parametrize("place", [0, 1, 3, 4, 5])
def test_columns_of_other_lengths_are_refused(place):
    model = boxed()
    columns = as_arrays(model, random_rows(model, 5))
    columns[place] = columns[place][:4]
    with pytest.raises(ValueError, match=r"the log has 5 rewards, and its .* column has 4"):
        model.observe(*columns)
    assert_same(model, boxed())


def test_nested_columns_that_do_not_fit_are_refused():
    model = PBRL.from_spaces(*SPACES["dict"], seed=0)
    rows = random_rows(model, 5)
    observations, actions, *rest = as_arrays(model, rows)
    with pytest.raises(ValueError, match="the log's observations do not fit"):
        model.observe({"x": observations["x"]}, actions, *rest)
    with pytest.raises(ValueError, match="a tuple of 2 columns, or a list of whole actions"):
        model.observe(observations, tuple(row[1] for row in rows), *rest)
    with pytest.raises(ValueError, match="in row 3 of the log, the observation is refused"):
        model.observe([row[0] for row in rows[:3]] + [{"n": 0}] * 2, actions, *rest)
    assert model.num_timesteps == 0


def test_a_bandits_log_must_end_every_episode():
    model = UCB.from_spaces(Discrete(1), Discrete(2))
    with pytest.raises(ValueError, match="in row 1 of the log, the episode did not end"):
        model.observe([0, 0], [0, 1], [1, 1], [0, 0], [True, False])
    assert model.num_timesteps == 0
