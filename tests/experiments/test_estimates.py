import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pbrl_gym.experiments.estimates import bootstrap, cost, interquartile_mean, median


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=30))
def test_the_interquartile_mean_is_scipys_trimmed_mean(values):
    expected = stats.trim_mean(values, 0.25)
    assert interquartile_mean(np.array(values)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(median, np.median), (interquartile_mean, lambda x, axis: stats.trim_mean(x, 0.25, axis))],
)
def test_intervals_agree_with_scipys(ours, theirs):
    values = np.random.default_rng(1).normal(size=200)
    expected = stats.bootstrap((values,), theirs, method="percentile", random_state=2)
    assert bootstrap(values, ours)[1:] == pytest.approx(expected.confidence_interval, abs=0.02)


def test_a_median_that_touches_an_unsolved_seed_is_a_lower_bound():
    half = cost([10, 20, 100, 100], [True, True, False, False])
    assert (half.is_bound, half.value) == (True, 60)
    # An unsolved seed that spent little still ranks last.
    most = cost([10, 20, 30, 1], [True, True, True, False])
    assert (most.is_bound, most.value, most.median.high) == (False, 25, np.inf)
