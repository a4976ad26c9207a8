import csv
import dataclasses

import numpy as np
import pytest
from scipy import stats

from pbrl_gym.experiments.rounds.fom_band import fom_band
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.studies import pbrl_report
from pbrl_gym.experiments.studies.pbrl import (
    NORMAL,
    Q_LEARNING,
    SPECTRUM,
    STRIDES,
    UNIFORM,
    Study,
    early_steps,
    early_variety,
    random_phases,
    run_study,
)
from pbrl_gym.experiments.studies.pbrl_claims import control, judge
from pbrl_gym.experiments.studies.verdicts import FAILS, HOLDS, OPEN
from pbrl_gym.sources import Normal, Recording

RHO = np.array([1, 0.8, 0.4, -0.1, -0.4, -0.55, -0.45, -0.3, -0.15, 0, 0.05])


def made_up_run(random, noise, steps=117.0, fom=45, variety=48.0, late=34.0):
    successes = np.where(np.arange(300) < fom, 140.0, 149.0)
    successes[:20] = steps
    curves = {"successes": successes, "variety": np.r_[variety, variety, np.full(28, late)]}
    by_trace = {k: v + random.normal(0, noise, (32, len(v))) for k, v in curves.items()}
    return RoundsResult("", by_trace, np.full(32, 10), np.zeros(0), None, 0, 0, 145, {}, {})


def made_up(changes=None, noise=0.3, seed=0, slope=6):
    """A study in which every claim is true, but for `changes`."""
    truth = {NORMAL: {}, UNIFORM: {"steps": 112}, SPECTRUM: {"steps": 119.5}}
    truth[Q_LEARNING] = {"steps": 42, "fom": 150, "variety": 28, "late": 35}
    for k in STRIDES:
        truth["chaos", k] = {"steps": 117 - slope * RHO[k], "variety": 48 + slope * RHO[k] / 2}
        truth["surrogate", k], truth["matched", k] = {}, {"steps": 117 - slope * RHO[k]}
    random, changes = np.random.default_rng(seed), changes or {}
    runs = {k: made_up_run(random, noise, **v | changes.get(k, {})) for k, v in truth.items()}
    return Study(runs, Normal(), 10, RHO)


def verdicts(study):
    return {claim.name: claim.verdict for claim in judge(study)}


FALSEHOODS = {
    "pbrl_fom": {NORMAL: {"fom": 53}},
    "q_fom": {Q_LEARNING: {"fom": 134}},
    "beats_q": {Q_LEARNING: {"steps": 114}},
    "uniform_slowest": {UNIFORM: {"steps": 117.3}},
    "others_alike": {NORMAL: {"steps": 121}},
    "shortest_slowest": {("chaos", 10): {"steps": 110}},
    "fastest_at_trough": {("chaos", 7): {"steps": 122}},
    "beats_surrogate": {("surrogate", 5): {"steps": 121}},
    "surrogate_steps_flat": {("surrogate", 2): {"steps": 113}},
    "variety_lowest_at_trough": {("chaos", 3): {"variety": 45}},
    "surrogate_variety_flat": {("surrogate", 9): {"variety": 50}},
    "variety_mirrors_steps": {("chaos", k): {"variety": 48 - 3 * RHO[k]} for k in STRIDES},
    "pbrl_variety_falls": {UNIFORM: {"late": 50}},
    "q_variety_rises": {Q_LEARNING: {"variety": 36}},
    "varieties_meet": {Q_LEARNING: {"late": 41}},
}


def test_true_claims_hold():
    assert verdicts(made_up()) == dict.fromkeys(FALSEHOODS, HOLDS)


@pytest.mark.parametrize("name", FALSEHOODS)
def test_each_claim_can_fail(name):
    assert verdicts(made_up(FALSEHOODS[name]))[name] == FAILS


def test_heavy_noise_resolves_only_the_widest_gap():
    assert verdicts(made_up(noise=150)) == dict.fromkeys(FALSEHOODS, OPEN) | {"beats_q": HOLDS}


def test_a_peak_beside_the_trough_counts():
    assert verdicts(made_up({("chaos", 4): {"steps": 125}}))["fastest_at_trough"] == HOLDS


def test_a_signal_with_no_effect_is_rarely_found_to_have_one():
    names = "shortest_slowest", "fastest_at_trough", "beats_surrogate", "variety_mirrors_steps"
    found = [verdicts(made_up(seed=seed, slope=0)) for seed in range(40)]
    assert sum(any(each[name] != OPEN for name in names) for each in found) <= 2


def test_an_interval_is_a_paired_t_interval_with_its_share_of_the_risk():
    study = made_up(noise=8)
    chaos, surrogate = (early_steps(study.runs[kind, 5]) for kind in ("chaos", "surrogate"))
    low, high = stats.ttest_rel(chaos, surrogate).confidence_interval(1 - 0.05 / len(FALSEHOODS))
    claim = next(claim for claim in judge(study) if claim.name == "beats_surrogate")
    assert f"({low:+.1f} to {high:+.1f})" in claim.measured


def test_a_run_that_ends_before_it_has_learned_gives_only_a_bound():
    claim = judge(made_up({Q_LEARNING: {"fom": 300}}))[1]
    assert (claim.measured, claim.verdict) == ("at least 300", FAILS)


def test_the_band_of_a_figure_of_merit_is_where_the_curves_band_crosses():
    ramp = np.arange(100, 200) + 0.5  # below 145 for 45 episodes
    by_trace = {"successes": np.array([ramp - 2, ramp + 2])}  # a standard error of 2
    result = dataclasses.replace(made_up().runs[NORMAL], by_trace=by_trace, trace_rounds=np.ones(2))
    assert fom_band(result, 3) == (45, 39, 51)


def test_a_short_recording_settles_nothing_about_the_signal():
    found = verdicts(dataclasses.replace(made_up(), signal=Recording(np.arange(5000))))
    assert (found["fastest_at_trough"], found["q_fom"]) == (OPEN, HOLDS)


def test_the_control_finds_the_part_that_correlation_does_not_give():
    found = control(made_up({("matched", 5): {"steps": 118.1}}))
    for estimate, truth in zip(found, (3.3, 1.1, 2.5, 0.8), strict=True):
        assert estimate.low < truth < estimate.high < estimate.low + 0.5


def test_random_phases_keep_the_autocorrelation_and_lose_the_rest():
    white = np.random.default_rng(0).exponential(size=200_000)
    skewed = Recording(np.convolve(white, [1, -0.3, 0, 0.6], "valid"))
    before, after = skewed.sample(190_000), random_phases(skewed, 1).sample(190_000)
    for lag in (1, 2, 3):
        kept = [np.corrcoef(x[:-lag], x[lag:])[0, 1] for x in (before, after)]
        assert kept[1] == pytest.approx(kept[0], abs=0.01)
    assert stats.skew(before) > 1 > 0.05 > abs(stats.skew(after))


@pytest.fixture(scope="module")
def study():
    return run_study(rounds=512, episodes=40, seed=11)


def test_the_conditions_are_the_papers_with_table_1(study):
    table = {"chaos": 1.767, "surrogate": 1.767, "normal": 2.151, "uniform": 4.881, "q": None}
    published = {key: run.settings for key, run in study.runs.items() if key[0] in table}
    assert len(published) == 23
    assert all(each.get("delta_th") == table[kind] for (kind, _), each in published.items())
    assert [run.settings["source"].interval_ps for run in study.sweep("chaos")] == [
        *range(10, 101, 10)
    ]
    for chaos, matched in zip(study.sweep("chaos"), study.sweep("matched"), strict=True):
        levels = chaos.settings["source"].sample(100_000)
        rho = np.corrcoef(levels[:-1], levels[1:])[0, 1]
        assert matched.settings["source"].rho == pytest.approx(rho, abs=0.03)


def test_a_small_run_has_the_papers_shape(study):
    assert study.at(study.trough) == "50 ps"
    assert np.argmax([early_steps(run).mean() for run in study.sweep("chaos")]) in (2, 3, 4, 5)
    assert np.argmin([early_variety(run).mean() for run in study.sweep("chaos")]) in (3, 4, 5)
    found = verdicts(study)
    clear = "beats_q", "beats_surrogate", "pbrl_variety_falls", "q_variety_rises"
    assert {found[name] for name in clear} == {HOLDS}


def test_the_files_hold_what_was_measured(study, tmp_path):
    text = pbrl_report.save(study, tmp_path)
    assert "The laser is simulated" in text
    assert "below the paper's scale" in text
    assert all(claim.measured in text for claim in judge(study))
    assert (tmp_path / "report.md").read_text().startswith(text)
    for name in ("2", "3", "4", "S1", "control"):
        assert (tmp_path / f"figure_{name}.png").read_bytes().startswith(b"\x89PNG")
    rows = list(csv.reader((tmp_path / "figure_3c.csv").read_text().splitlines()))
    at_50 = next(row for row in rows if row[:2] == ["Simulated laser", "50"])
    groups = study.runs["chaos", 5].by_trace["successes"][:, 10:20].mean(axis=1)
    assert list(map(float, at_50[2:])) == pytest.approx([groups.mean(), stats.sem(groups)])
