import pickle

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from pbrl_gym.sources import (
    Correlated,
    LaserChaos,
    Normal,
    Recording,
    Stream,
    Surrogate,
    Uniform,
    lang_kobayashi,
    laser,
)
from tests.toys import python

SOURCES = [
    (LaserChaos(), 27),
    (LaserChaos(10, std=20), 20),
    (Surrogate(LaserChaos()), 27),
    (Normal(), 33),
    (Correlated(-0.5), 33),
    (Uniform(), 73.9),
    (Recording(np.random.default_rng(0).normal(5, 1e-9, 50_000)), 27),
]


def correlation(levels, lag):
    return np.corrcoef(levels[:-lag], levels[lag:])[0, 1]


@pytest.mark.parametrize(("source", "std"), SOURCES, ids=lambda each: repr(each)[:20])
def test_levels(source, std):
    levels = source.sample(600_000, seed=1)
    assert levels.dtype == np.int16 and -127 <= levels.min() < levels.max() <= 128
    assert levels.mean() == pytest.approx(0.5, abs=0.3)
    assert levels.std() == pytest.approx(std, rel=0.01)
    counted = np.bincount(levels + 127, minlength=256) / len(levels)
    np.testing.assert_allclose(counted.cumsum(), source.distribution().cumsum(), atol=0.004)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(source)).sample(99, 1), levels[:99])
    assert (source.sample(99, seed=2) != levels[:99]).any()


def test_the_lasers_autocorrelation_is_lowest_at_50_ps():
    levels = LaserChaos(10).sample(500_000)
    by_lag = [correlation(levels, lag) for lag in range(1, 30)]
    assert np.argmin(by_lag) + 1 == 5 and min(by_lag) < -0.5
    assert correlation(LaserChaos(50).sample(100_000), 1) == pytest.approx(min(by_lag), abs=0.02)


def test_the_banks_traces_are_stationary_and_independent():
    traces = laser.bank()[:, : 2**18] / 2048
    np.testing.assert_allclose(traces.reshape(32, 16, -1).std(axis=2).mean(axis=0), 1, atol=0.02)
    assert abs(np.corrcoef(traces) - np.eye(32)).max() < 0.03


def test_every_process_finds_the_same_bank():
    code = """
from pbrl_gym import QLearning
from pbrl_gym.sources import laser
QLearning("Taxi-v4").learn(1)
print(laser._bank_path())
"""
    assert python(code) == str(laser._bank_path())


HELD = np.full((lang_kobayashi.DELAY_SAMPLES + 1, 1), 0.1 + 0.05j)


def test_the_first_round_trip_matches_scipy_in_si_units():
    def rates(_, state):
        field, carriers = complex(*state[:2]), state[2]
        gain = 8.4e-13 * (carriers - 1.4e24) / (1 + 1e-23 * abs(field) ** 2)
        change = 0.5 * (1 + 3j) * (gain - 1 / 1.927e-12) * field + 32e9 * start
        return change.real, change.imag, (5.37 * full - carriers) / 2.04e-9 - gain * abs(field) ** 2

    start, full = HELD[0, 0] / 1e-23**0.5, 1.4e24 + 1 / (8.4e-13 * 1.927e-12)
    times = np.arange(100) * 1e-11
    exact = solve_ivp(rates, (0, 1e-9), (start.real, start.imag, full), t_eval=times, rtol=1e-11).y
    ours = lang_kobayashi.intensity(HELD, 100)[:, 0]
    np.testing.assert_allclose(ours, 1e-23 * (exact[0] ** 2 + exact[1] ** 2), rtol=1e-3)


def test_the_integration_converges_at_fourth_order_through_the_delay():
    runs = [lang_kobayashi.intensity(HELD, 4480, steps)[4380:, 0] for steps in (2, 4, 32)]
    coarse, used = (abs(run - runs[-1]).max() / runs[-1].max() for run in runs[:2])
    assert used < 2e-3 and coarse / used > 10


def test_halving_the_step_changes_no_statistic():
    history = lang_kobayashi.random_history(8, 1)
    used, finer = (lang_kobayashi.intensity(history, 150_000, steps)[50_000:] for steps in (4, 8))
    assert used.std() == pytest.approx(finer.std(), rel=0.01)
    assert correlation(used.T.ravel(), 5) == pytest.approx(
        correlation(finer.T.ravel(), 5), abs=0.01
    )


def test_the_laser_is_sensitive_to_initial_conditions():
    history = lang_kobayashi.random_history(1, 2) * [1, 1 + 1e-9]
    one, other = lang_kobayashi.intensity(history, 100_000).T
    assert abs(one - other)[:200].max() < 1e-5 * one.std()
    assert abs(np.corrcoef(one[-20_000:], other[-20_000:])[0, 1]) < 0.2


def test_a_surrogate_keeps_the_levels_and_loses_their_order():
    recording = Recording(LaserChaos().sample(50_000))
    levels, shuffled = recording.sample(50_000), Surrogate(recording).sample(50_000)
    assert sorted(levels) == sorted(shuffled) and abs(correlation(shuffled, 1)) < 0.02


@pytest.mark.parametrize("rho", [-0.9, 0, 0.5])
def test_correlated_noise(rho):
    levels = Correlated(rho).sample(200_000)
    assert [correlation(levels, lag) for lag in (1, 2)] == pytest.approx([rho, rho**2], abs=0.01)


@pytest.mark.parametrize("source", [LaserChaos(), Recording(LaserChaos().sample(60_000))], ids=type)
def test_the_samples_of_one_decision_are_unrelated(source):
    rows = Stream(source, 0, 3).rows(0, 50_000)
    assert abs(np.corrcoef(rows.T) - np.eye(3)).max() < 0.03


def test_a_recording_is_reused_and_resampled():
    recording = Recording([0, 1, 2, 3], 1e-11, std=10 * np.std([0, 1, 2, 3]) * 1.01)
    assert recording.sample(6).tolist() == [-15, -5, 6, 16, -15, -5]
    assert recording.at(interval_ps=20).values.tolist() == [0, 2]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: LaserChaos(55), "multiple of 10"),
        (lambda: Normal(std=0), "std"),
        (lambda: Correlated(1), "rho"),
        (lambda: Surrogate("laser"), "instance"),
        (lambda: Normal().sample(-1), "at least 0"),
        (lambda: Recording([1, np.nan]), "NaN"),
        (lambda: Recording([2, 2]), "constant"),
        (lambda: Recording(np.ones((5, 2))), "one channel"),
        (lambda: Recording([1, 2]).at(50), "no interval"),
        (lambda: Recording(range(9), 2e-11).at(50), "multiple"),
    ],
)
def test_bad_sources_are_refused(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()
