import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from hypothesis import strategies as st

from pbrl_gym.sources import Normal
from pbrl_gym.wrappers import DiscretizeObservation, EntropyObservation
from tests.toys import Match

STACKS = {
    "discretized": lambda env: DiscretizeObservation(env, 5),
    "entropy": lambda env: EntropyObservation(env, Normal()),
    "entropy outside": lambda env: EntropyObservation(DiscretizeObservation(env)),
    "entropy inside": lambda env: DiscretizeObservation(EntropyObservation(env)),
}


def play(env, steps=30):
    return [env.reset(seed=1)[0], *(env.step(step % 2)[0] for step in range(steps))]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("stack", STACKS)
def test_checks_pickling_and_specs(stack):
    env = STACKS[stack](gym.make("MountainCar-v0"))
    check_env(env, skip_render_check=True)
    expected = play(env)
    np.testing.assert_equal(pickle.loads(pickle.dumps(env)).step(0), env.step(0))
    np.testing.assert_equal(play(gym.make(env.spec)), expected)


def test_the_order_of_stacking_does_not_matter():
    outside, inside = (STACKS[name](gym.make("MountainCar-v0")) for name in list(STACKS)[2:])
    assert outside.observation_space == inside.observation_space
    np.testing.assert_equal(play(outside), play(inside))


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_the_papers_cartpole():
    env = gym.make("pbrl_gym/PaperCartPole-v0")
    check_env(env, skip_render_check=True)
    assert (env.observation_space, env.spec.max_episode_steps) == (spaces.Discrete(1296), 150)
    assert env.observation([-9, 2.5, 0.1, -0.7]) == np.ravel_multi_index((0, 5, 3, 1), (6,) * 4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_narrow_box(dtype):
    env = DiscretizeObservation(Match(spaces.Box(0, 1e-8, (1,), dtype)), 4)
    for points in (np.linspace(0, 1e-8, 5), [0, 2.5e-9, 5e-9, 7.5e-9, 1e-8]):
        assert [env.observation(np.array([x], dtype)) for x in points] == [0, 1, 2, 3, 3]


edges = st.lists(st.floats(-9, 9), max_size=20, unique=True).map(sorted)


@settings(deadline=None, derandomize=True)
@given(
    st.lists(edges, min_size=4, max_size=4),
    st.lists(st.floats(allow_nan=False), min_size=4, max_size=4),
)
def test_cells_are_numpys(rows, values):
    env = DiscretizeObservation(Match(spaces.Box(-np.inf, np.inf, (2, 2), float)), edges=rows)
    places = [np.searchsorted(row, value, "right") for row, value in zip(rows, values, strict=True)]
    expected = np.ravel_multi_index(places, [len(row) + 1 for row in rows])
    assert env.observation(np.reshape(values, (2, 2))) == expected


def test_discrete_parts_keep_their_values():
    space = spaces.Tuple([spaces.Discrete(3, start=5), spaces.Box(0, 1, (1,))])
    env = DiscretizeObservation(Match(space), 2)
    assert (env.observation_space.n, env.observation((7, [0.6]))) == (6, 5)
    for observation, cause in [((8, [0.6]), "is 8"), ((7, [np.nan]), "NaN")]:
        with pytest.raises(ValueError, match=cause):
            env.observation(observation)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, r"dimensions \[1, 3\].*bounds="),
        ({"bounds": [(0, 1)] * 3}, "each of the 4"),
        ({"bounds": [(1, 0)] * 4}, "low < high"),
        ({"bins": 0}, "bins"),
        ({"bins": 1000}, "1,000,000,000,000 states"),
        ({"edges": [[1, 0]] * 4}, "increasing"),
    ],
)
def test_bad_grids_are_refused(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        DiscretizeObservation(gym.make("CartPole-v1"), **arguments)


def test_placeholder_bounds_count_as_none():
    with pytest.raises(ValueError, match=r"\[0\].*unbounded"):
        DiscretizeObservation(Match(spaces.Box(-3.4e38, 3.4e38, (1,))))


def test_the_channel_is_the_source_in_order():
    env = EntropyObservation(gym.make("MountainCar-v0"), Normal())
    shown = np.array([each["entropy"] for each in play(env, 1500)])
    assert shown.dtype == np.float32 and shown.shape == (1501, 2)
    np.testing.assert_array_equal(shown[:, 0] * 128, Normal().sample(1501, seed=1))
    np.testing.assert_array_equal(env.reset()[0]["entropy"], shown[-1])


def test_nested_observations_are_flattened():
    env = EntropyObservation(gym.make("Blackjack-v1"))
    assert set(env.observation_space) == {"entropy", "state_0", "state_1", "state_2"}
    assert env.reset(seed=0)[0] in env.observation_space
    with pytest.raises(ValueError, match="already"):
        EntropyObservation(env)
