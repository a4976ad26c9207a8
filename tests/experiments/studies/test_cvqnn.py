"""The CV-QNN study: its verdicts on made-up data, and the command's files on real runs."""

import csv

import numpy as np
import pytest
from click.testing import CliRunner

from pbrl_gym import CVQNN
from pbrl_gym.cli import main
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.studies.cvqnn import ENV, Curves, Study, run_study
from pbrl_gym.experiments.studies.cvqnn_claims import delays, judge

AFTER = np.array([0.3, 0.2, 0.0, 0.5])


def made_up(waits, final_arm=3, runs=6):
    """An agent on arm 2 until `waits[σ][run]` pulls after the switch, and then on `final_arm`."""
    pulls = np.arange(0, 20_001, 50)
    moved = 5000 + np.broadcast_to(waits, (4, runs))[..., None]
    late = np.maximum(pulls - moved, 0)
    rewards = np.zeros((4, runs, len(pulls), 4))
    rewards[..., 1] = 0.5 * np.minimum(pulls, 5000) + 0.2 * np.clip(pulls - 5000, 0, moved - 5000)
    rewards[..., final_arm] += AFTER[final_arm] * late
    best = np.minimum(pulls, 5000) + late * (final_arm == 3)
    curves = Curves("made up", {}, rewards, 0 * best, best, np.ones((4, runs)))
    return Study({"agent": curves}, runs, 20_000, 0)


def verdicts(study):
    return {claim.name: claim.verdict for claim in judge(study, "agent")}


def test_an_agent_that_switches_later_with_noise_bears_out_those_claims():
    study = made_up([[100], [500], [1000], [2000]])
    assert delays(study.curves["agent"].best)[:, 0].tolist() == [500, 800, 1300, 2300]
    holding = {name for name, verdict in verdicts(study).items() if verdict == "holds"}
    assert holding == {
        "Arm 2 first",
        "Arm 4 in the end",
        "Exploits arm 4",
        "Noise delays the switch",
    }


def test_an_agent_that_settles_on_arm_1_fails_them():
    study = made_up(0, final_arm=0)
    found = verdicts(study)
    for name in "Arm 4 in the end", "Exploits arm 4", "Noise delays the switch":
        assert found[name] == "does not hold"
    assert found["Arm 1 gains on arm 2"] == found["Arm 1 passes arm 2"] == "holds"
    assert "24 of 24 runs never did" in judge(study, "agent")[3].measured


def test_runs_that_disagree_resolve_nothing():
    waits = np.full((4, 6), 1000)
    waits[3] = [300, 2000, 400, 1500, 900, 1200]
    assert verdicts(made_up(waits))["Noise delays the switch"] == "not resolved"


@pytest.mark.parametrize("scale", [{"runs": 1}, {"pulls": 5000}, {"pulls": 10_001}])
def test_a_study_too_small_to_judge_is_refused(scale):
    with pytest.raises(ValueError, match=next(iter(scale))):
        run_study(**scale)


def test_the_command_writes_what_its_runs_measured(tmp_path):
    options = ["--quick", "--jobs", "1", "--seed", "2", "--out", str(tmp_path)]
    done = CliRunner().invoke(main, ["reproduce", "cvqnn", *options])
    assert done.exit_code == 0, done.output
    for name in "figure3", "figure4", "figure5", "figure6", "regret":
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    report = (tmp_path / "report.md").read_text(encoding="utf-8")
    for words in "none of the original's truncation", "smaller than the thesis's", "Thompson":
        assert words in report

    def rows(name):
        with (tmp_path / name).open(encoding="utf-8") as file:
            every = list(csv.DictReader(file))
        return [r for r in every if (r["agent"], r["sigma"]) == ("CVQNN (rule=paper)", "0.6")]

    settings = {"agent_kwargs": {"rule": "paper"}, "env_kwargs": {"sigma": 0.6}, "rounds": 1}
    again = run_rounds(CVQNN, ENV, episodes=15_000, seed=2001, **settings)
    runs = rows("runs.csv")
    assert float(runs[1]["regret"]) == pytest.approx(again.mean_regrets.sum())
    assert float(runs[1]["reward_arm4"]) == pytest.approx(again.arm_rewards[:, 3].sum(), abs=1e-3)
    late = again.best_share[-3000:].mean()
    assert float(runs[1]["late_best_share"]) == pytest.approx(late, abs=1e-4)
    mean = np.mean([float(run["reward_arm2"]) for run in runs])
    assert float(rows("curves.csv")[-1]["mean_reward_arm2"]) == pytest.approx(mean, abs=1e-3)
