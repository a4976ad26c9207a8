import numpy as np
import pytest
from scipy import signal, stats

from pbrl_gym import PBRL
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.studies import signal_result
from pbrl_gym.experiments.studies.signal_study import autocorrelation, every_phase, study_signal
from pbrl_gym.sources import Correlated, LaserChaos, Recording, Surrogate


def white(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


@pytest.fixture(scope="module")
def anticorrelated():
    return study_signal(Recording(signal.lfilter([1], [1, 0.5], white(40_000))), rounds=1024)


def test_negative_correlation_is_found(anticorrelated):
    assert (anticorrelated.helps, anticorrelated.best_stride) == (True, 1)
    assert anticorrelated.best_interval is None
    assert "the signal helps. The best interval is 1 sample," in anticorrelated.verdict
    assert anticorrelated.gains[1] < 0  # at twice the interval the correlation is +0.25


def test_the_score_is_the_papers_task_in_episodes_11_to_20(anticorrelated):
    row = {"delta_th": 1.767, "penalty": 301.3, "gamma": 0.6774}
    keywords = {"rule": "paper", "source": Correlated(-0.5, std=27), **row}
    direct = run_rounds(
        PBRL, "pbrl_gym/PaperCartPole-v0", agent_kwargs=keywords, rounds=2048, episodes=20
    )
    score = direct.mean_successes[10:].mean()
    assert anticorrelated.scores[:, 0].mean() == pytest.approx(score, abs=2.5)
    passes = direct.total_steps / 2 / 40_000
    assert anticorrelated.signal_passes[0] == pytest.approx(passes, rel=0.05)


def test_white_noise_is_seldom_called_helpful():
    """Short segments, reread by many rounds, are where errors over rounds would mislead."""
    called = 0
    for seed in range(20):
        values = white(16_000, seed) ** (1 + seed % 2)
        result = study_signal(Recording(values), strides=[1, 2, 3], rounds=1024, seed=seed)
        assert result.helps is not None
        called += result.helps
    assert called <= 2


def test_the_lasers_interval_is_found_in_a_recording():
    recording = Recording(LaserChaos(10).sample(100_000, seed=3), interval=1e-11)
    result = study_signal(recording, strides=[1, 3, 4, 5, 7, 10], rounds=2048)
    assert result.helps
    assert 3.5e-11 < result.best_interval < 5.5e-11


def test_a_surrogate_of_the_laser_is_swept_from_10_ps_and_does_not_help():
    result = study_signal(Surrogate(LaserChaos()), strides=[5], rounds=1024)
    assert (result.interval, result.helps, result.best_stride) == (1e-11, False, None)
    assert "no evidence" in result.verdict


def test_margins_hold_for_all_intervals_at_once():
    draws = white((4000, 8, 19))
    missed = [np.any(np.abs(d.mean(axis=0)) > signal_result.margins(d)) for d in draws]
    assert 0.035 < np.mean(missed) < 0.06
    one = draws[0, :, :1]
    upper = stats.ttest_1samp(one[:, 0], 0).confidence_interval().high
    assert one.mean() + signal_result.margins(one)[0] == pytest.approx(upper)


def test_segments_are_disjoint_and_keep_the_recordings_levels(anticorrelated):
    recording = Recording(signal.lfilter([1], [1, 0.5], white(40_000)))
    assert np.array_equal(anticorrelated.segments.ravel(), recording.trace(0))
    assert every_phase(np.arange(8), 3).tolist() == [0, 3, 6, 1, 4, 7, 2, 5]


def test_a_late_minimum_of_the_autocorrelation_is_tried():
    wave = np.sin(np.arange(15_000) * np.pi / 33)
    assert 33 in study_signal(Recording(wave), rounds=8).strides


def test_the_verdict_says_when_the_sweep_stops_short(anticorrelated):
    oversampled = np.repeat(LaserChaos(10).sample(4000), 4)
    assert "sweep ends at 8 samples" in study_signal(Recording(oversampled), rounds=8).verdict
    assert "sweep ends" not in anticorrelated.verdict


def test_autocorrelation_of_an_alternation():
    found = autocorrelation(np.array([[1, -1, 1, -1]]), 9)
    np.testing.assert_allclose(found, [1, -0.75, 0.5, -0.25])


@pytest.mark.parametrize("n", [2, 600, 15_999])
def test_too_short_gets_plots_and_no_verdict(tmp_path, n):
    result = study_signal(Recording(white(n), interval=1e-9), strides=[1], rounds=32)
    assert (result.helps, result.best_stride, result.best_interval) == (None, None, None)
    assert result.verdict.startswith("No verdict")
    assert all(axes.has_data() for axes in result.plot().axes)


def test_a_flat_segment_is_no_obstacle():
    values = np.concatenate([np.zeros(4000), white(12_000)])
    assert np.isfinite(study_signal(Recording(values), strides=[1], rounds=64).gains).all()


def test_the_result_depends_on_the_seed_and_not_on_the_workers():
    recording = Recording(white(16_000))
    first, second, third = (
        study_signal(recording, strides=[1], rounds=256, seed=seed, n_jobs=jobs).scores
        for seed, jobs in ((0, 1), (0, 2), (1, 1))
    )
    assert np.array_equal(first, second)
    assert not np.array_equal(first, third)


@pytest.mark.parametrize("keywords", [{"strides": []}, {"strides": [9]}, {"rounds": 0}])
def test_bad_arguments(keywords):
    with pytest.raises(ValueError, match=r"stride|rounds"):
        study_signal(Recording(white(16_000)), **keywords)


def test_the_report_names_the_channel_under_a_surrogate():
    source = Surrogate(Recording(white(600), channel="CH3"))
    report = study_signal(source, strides=[1], rounds=8).report()
    assert "Channel: CH3. Interval between samples: not known" in report
