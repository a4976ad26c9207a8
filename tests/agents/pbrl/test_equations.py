"""The default rules' small kernels, on literal numbers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbrl_gym.agents.pbrl import change, search
from pbrl_gym.agents.pbrl.network import training
from pbrl_gym.agents.pbrl.table.rule import with_prior
from pbrl_gym.agents.pbrl.tiles import learning
from pbrl_gym.engine import Step
from pbrl_gym.engine.reward_range import REWARD_RANGE, believed, note_reward


def range_of(rewards):
    found = np.zeros(1, REWARD_RANGE)[0]
    for reward in rewards:
        note_reward(found, float(reward))
    return found


@given(st.lists(st.floats(-1e9, 1e9), min_size=2, max_size=40))
def test_the_range_is_the_two_lowest_and_the_two_highest(rewards):
    ordered = sorted(rewards)
    assert range_of(rewards).tolist()[1:] == (*ordered[:2], *ordered[-2:])


@pytest.mark.parametrize(
    ("earlier", "reward", "counts_for"),
    [
        ([0, 1] * 40, -1e6, -2),
        ([0, 1] * 40, 1e6, 101),
        ([0, 1] * 40, 50, 50),
        ([0, 1] * 40 + [-1e6], -1e6, -1e6),  # the second confirms the first
        ([3] * 80, -1e6, -3),
        ([0] * 80, 1e6, 1e6),  # there is no scale
        ([0, 1] * 5, -1e6, -1e6),  # nor is there yet
    ],
)
def test_a_lone_reward_counts_for_a_few_widths(earlier, reward, counts_for):
    assert believed(range_of([*earlier, reward]), float(reward), 100.0) == counts_for


def test_the_prior_counts_for_half_a_visit():
    assert [with_prior(2.0, visits, 8.0) for visits in (0.0, 1.0, 5.5)] == [8, 4, 2.5]


def test_the_tiles_error_and_return():
    assert learning.advantage_error(10.0, 4.0, 4.0) == 6
    assert learning.advantage_error(10.0, 4.0, 6.0) == pytest.approx(10 - 0.82 * 2 - 4)
    assert learning.greedy_return(10.0, 4.0, 4.0, 1.0) == pytest.approx(4 + 0.96 * 6)
    # A gap equal to the tolerance halves λ.
    assert learning.greedy_return(10.0, 4.0, 6.0, 2.0) == pytest.approx(6 + 0.48 * (4 + 0.18 * 2))


def test_the_networks_error_stops_at_the_floor():
    assert training.advantage_error(10.0, 4.0, 6.0, -14.0, 0.65) == pytest.approx(10 - 0.65 * 2 - 4)
    assert training.advantage_error(-1000.0, 6.0, 6.0, -14.0, 0.65) == -1006
    assert training.advantage_error(-1000.0, -5.0, 6.0, -14.0, 0.65) == -9


def searched(steps):
    """The search's record after (reward, terminated) steps."""
    found, rewards, t = np.zeros(1, search.SEARCH)[0], range_of([]), 0
    for reward, terminated in steps:
        note_reward(rewards, float(reward))
        search.note_step(found, rewards, Step(0, 0, float(reward), 0, terminated, False, t))
        t = 0 if terminated else t + 1
    return found, rewards


COSTS = [(0, False), (-0.01, False)] * 200


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (COSTS, True),
        ([*COSTS, (1, True)], True),  # it may have been a glitch
        ([*COSTS, (1, True), (1, True)], False),
        ([(math.sin(k), False) for k in range(400)], False),  # every step has something to say
        ([(1, k % 20 == 19) for k in range(400)], False),  # staying alive pays
        ([(-1, k % 20 == 19) for k in range(400)], True),  # the end comes whatever is done
        ([(-1, k in (300, 399)) for k in range(400)], False),  # it can be brought forward
        ([(-9, True) if k in (300, 399) else (-1, False) for k in range(400)], True),  # a pit
    ],
)
def test_a_search_lasts_until_something_stands_out(steps, expected):
    assert search.searching(*searched(steps)) == expected


@pytest.mark.parametrize(("loss", "expected"), [(-3, 2), (-1e9, math.e)])
def test_the_margin_is_a_geometric_mean_that_cuts_large_shortfalls_short(loss, expected):
    steps = [(1, False)] * 2 + [(0, False), (loss, False)] * 3000
    assert search.margin(*searched(steps)) == pytest.approx(expected, rel=0.03)


def test_the_mean_return_is_that_of_a_chain_with_those_odds_of_ending():
    assert change.mean_return(200.0, 100, 0, 0.9) == pytest.approx(20)
    assert change.mean_return(200.0, 100, 100, 0.9) == pytest.approx(2)
    assert change.mean_return(200.0, 100, 50, 0.9) == pytest.approx(2 / (1 - 0.9 * 0.5))


@pytest.mark.parametrize(
    ("later", "own", "alarms"),
    [([0] * 6, True, [12]), ([0] * 6, False, []), ([0, 0, 9] * 2, True, []), ([5] * 6, True, [])],
)
def test_a_change_is_three_windows_that_lose_most_of_the_gain(later, own, alarms):
    watch, found = np.zeros(1, change.WATCH)[0], []
    for window, reward in enumerate([0, *[9] * 9, *later]):
        for _ in range(change.WINDOW):
            if change.has_changed(watch, float(reward), False, own, 0.99):
                found.append(window)
    assert found == alarms
