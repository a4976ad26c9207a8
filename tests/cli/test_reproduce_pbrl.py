import csv

import numpy as np
import pytest
from click.testing import CliRunner

from pbrl_gym import PBRL
from pbrl_gym.cli import main
from pbrl_gym.experiments import run_rounds
from pbrl_gym.sources import Recording


def run(folder, *arguments):
    small = ["--rounds=32", "--episodes=40", "--jobs=1", f"--out={folder / 'out'}"]
    return CliRunner().invoke(main, ["reproduce", "pbrl", *small, *arguments])


def test_a_recording_stands_in_for_the_laser(tmp_path):
    time = np.arange(40_000) * 5e-12
    volts = np.sin(2 * np.pi * time / 60e-12) + np.random.default_rng(0).normal(size=len(time))
    scope = tmp_path / "scope.csv"
    np.savetxt(scope, np.c_[time, volts], delimiter=",", header="Time (s),CH1 (V)", comments="")
    done = run(tmp_path, f"--source={scope}", "--seed=3")
    assert done.exit_code == 0, done.output
    assert "A recording stands in for the laser" in done.output
    assert "laser is simulated" not in done.output
    assert "too short to judge" in done.output

    def rows(name):
        return list(csv.DictReader((tmp_path / "out" / name).read_text().splitlines()))

    at_lag = {round(float(row["Lag (ps)"])): row for row in rows("figure_2a.csv")}
    assert float(at_lag[30]["Autocorrelation"]) == pytest.approx(-1 / 3, abs=0.03)
    direct = run_rounds(
        PBRL,
        "pbrl_gym/PaperCartPole-v0",
        agent_kwargs={"rule": "paper", "source": Recording(volts[::6])},
        rounds=32,
        episodes=40,
        seed=3,
    )
    drawn = [row["Successful steps"] for row in rows("figure_3b.csv") if row["series"] == "30 ps"]
    np.testing.assert_allclose(np.array(drawn, float), direct.mean_successes)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--source=normal", "only a recording can stand in"),
        ("--source=missing.csv", "there is no file"),
        ("--source=SHORT", "needs 1,000 samples"),
        ("--interval-ps=15", "multiple of 10"),
        ("--rounds=4", "rounds must be at least 32"),
        ("--episodes=10", "episodes must be at least 40"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, argument, message):
    np.save(tmp_path / "short.npy", np.sin(np.arange(500)))
    done = run(tmp_path, argument.replace("SHORT", str(tmp_path / "short.npy")))
    assert done.exit_code == 1
    assert message in done.output
    assert done.output.count("\n") == 1
