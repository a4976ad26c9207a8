"""Action spaces as parts and levels."""

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_gym.spaces.actions import Actions

sizes = st.lists(st.integers(1, 3), max_size=2).map(tuple)
ends = st.floats(-1e6, 1e6, width=32)
leaves = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 9), start=st.integers(-5, 5)),
    st.lists(st.integers(1, 5), min_size=1, max_size=3).map(
        lambda counts: spaces.MultiDiscrete(counts, np.int16, start=[-1] * len(counts))
    ),
    st.sampled_from([1, 3, (2, 2)]).map(spaces.MultiBinary),
    st.builds(
        lambda a, b, shape, dtype: spaces.Box(min(a, b), max(a, b), shape, dtype),
        ends,
        ends,
        sizes,
        st.sampled_from([np.float32, np.float64]),
    ),
    st.builds(lambda top, shape: spaces.Box(0, top, shape, np.uint8), st.integers(0, 255), sizes),
)
pairs = st.tuples(leaves, leaves).map(spaces.Tuple)
nested = leaves | pairs | st.fixed_dictionaries({"b": leaves, "a": pairs}).map(spaces.Dict)


@pytest.mark.filterwarnings("ignore:.*WARN")
@settings(deadline=None, derandomize=True, max_examples=300)
@given(nested, st.randoms())
def test_any_levels_make_a_member_and_the_ends_are_reached(space, random):
    actions = Actions(space)
    levels = np.array([random.randrange(count) for count in actions.levels])
    for member in actions.decode(levels), actions.reader(levels)():
        assert space.contains(member)
        flat = actions.layout.columns(member)[0][:, 0]
        assert flat.tolist() == [each[k] for each, k in zip(actions.values, levels, strict=True)]
    assert [each[0] for each in actions.values] == actions.layout.low.tolist()
    assert [each[-1] for each in actions.values] == actions.layout.high.tolist()


def test_levels_are_even_and_include_both_ends():
    actions = Actions(spaces.Box(np.float32([-2, 0]), np.float32([2, 3])), bins=(5, 4))
    assert [each.tolist() for each in actions.values] == [[-2, -1, 0, 1, 2], [0, 1, 2, 3]]
    assert (actions.joint, actions.total, actions.width) == (20, 9, 3 + 2)


def test_a_small_integer_box_keeps_every_value():
    assert Actions(spaces.Box(-3, 7, (1,), int)).values[0].tolist() == list(range(-3, 8))


def test_changing_an_action_does_not_change_the_next():
    read = Actions(spaces.Box(-1, 1, (1,))).reader(np.zeros(1, int))
    read()[0] = 99
    assert read()[0] == -1


@pytest.mark.parametrize(
    ("space", "bins", "cause"),
    [
        (spaces.Box(np.float32([0, -np.inf, 0]), np.float32([1, 1, 3e38])), None, r"\[1, 2\]"),
        (spaces.Box(-1, 1, (2,)), 1, "action_bins"),
        (spaces.Box(-1, 1, (2,)), 10**9, "action_bins"),
        (spaces.Box(-1, 1, (2,)), (3, 3, 3), "3 entries for 2"),
        (spaces.Box(-1, 1, (2,)), 2.5, "action_bins"),
        (spaces.Discrete(3), 5, "remove it"),
        (spaces.Box(-1, 1, (100_000,)), None, "100,000 dimensions"),
        (spaces.Discrete(10**12), None, "number of actions"),
        (spaces.Text(5), None, "Text actions"),
    ],
)
def test_what_has_no_levels_is_refused(space, bins, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        Actions(space, bins)
