import pytest

from benchmarks import bench_compare, sb3_baselines
from pbrl_gym.experiments.estimates import cost

POLE = "CartPole-v1"


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """The keywords of each comparison that is run, on a budget of 100 steps."""
    made, compare = [], sb3_baselines.compare
    monkeypatch.setattr(sb3_baselines, "KEPT", tmp_path / "steps.json")
    monkeypatch.setattr(sb3_baselines, "SEEDS", [0])
    monkeypatch.setattr(sb3_baselines, "HALF_STRETCH", 30)
    monkeypatch.setitem(sb3_baselines.TARGETS, POLE, 10)
    monkeypatch.setitem(sb3_baselines.zoo.DISCRETE, ("A2C", POLE), {"n_timesteps": 120})

    def spy(*arguments, **keywords):
        made.append(compare(*arguments, **keywords))
        return made[-1]

    monkeypatch.setattr(sb3_baselines, "compare", spy)
    return made


def test_steps_are_kept_only_under_the_same_conditions(runs, monkeypatch):
    found = sb3_baselines.baseline(POLE, "a2c")
    assert (found.solved, found.steps.value, found.steps.is_bound) == (0, 120, True)
    assert sb3_baselines.baseline(POLE, "a2c") == found and len(runs) == 1
    monkeypatch.setitem(sb3_baselines.TARGETS, POLE, 11)
    sb3_baselines.baseline(POLE, "a2c")
    assert len(runs) == 2


def test_time_is_measured_anew_over_a_stretch(runs):
    found = sb3_baselines.Baseline("A2C", 5, cost([600], [True]), 5)
    seconds = sb3_baselines.seconds(POLE, "a2c", found)
    half, whole = runs[0].runs[0].scorings
    assert (half.steps, whole.steps) == (30, 60)
    assert seconds == pytest.approx(half.cpu_seconds + 19 * (whole.cpu_seconds - half.cpu_seconds))


def entry(name, steps, seconds, solved=True):
    return bench_compare.Entry(name, "", cost([steps], [solved]), seconds)


def test_leads_are_over_the_best_peer_and_an_unsolved_pbrl_misses():
    slow, lean, stuck = entry("slow", 400, 9), entry("lean", 800, 3), entry("stuck", 1000, 1, False)
    ours, peers = entry("ours", 100, 0.06), [stuck, slow, lean]
    assert bench_compare.versus("", "steps", ours, peers, 2).figure == 4
    row = bench_compare.versus("", "seconds", ours, peers, 100)
    assert row.cells()[1:] == ("0.06 s", "lean 3 s", "50x", "≥ 100x MISSED")
    assert bench_compare.versus("", "steps", ours, [stuck], 2).against == "stuck >1,000"
    unsolved = entry("ours", 100, 0.001, False)
    assert bench_compare.versus("", "steps", unsolved, peers, 2).verdict == "MISSED"
