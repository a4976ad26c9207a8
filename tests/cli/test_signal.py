import csv
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from pbrl_gym.cli import main
from pbrl_gym.sources import Correlated, Normal


def signal(*arguments):
    return CliRunner().invoke(main, ["signal", *map(str, arguments), "--jobs", "1"])


def scope_file(path, n):
    table = np.column_stack([25 * np.arange(n), Normal().sample(n), Correlated(-0.5).sample(n)])
    np.savetxt(path, table, "%d", ";", header="Time (ps);CH1;CH2", comments="")
    return path


def test_a_file_gets_a_verdict_and_its_evidence(tmp_path):
    path = scope_file(tmp_path / "scope.csv", 20_000)
    done = signal(path, "--channel", "2", "--rounds", 1024, "--out", tmp_path)
    assert done.exit_code == 0, done.output
    assert "The best interval is 25 ps" in done.stdout.splitlines()[-1]
    saved = json.loads((tmp_path / "signal.json").read_text())
    assert (saved["helps"], saved["best_interval"]) == (True, 2.5e-11)
    sweep = list(csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines()))
    assert float(sweep[0]["autocorrelation"]) == pytest.approx(-0.5, abs=0.03)
    assert 80 < float(re.search(r"reused ([\d.]+) times", done.stdout)[1]) < 100
    assert (tmp_path / "signal.png").read_bytes().startswith(b"\x89PNG")


def test_a_short_file_gets_plots_only(tmp_path):
    done = signal(scope_file(tmp_path / "scope.csv", 600), "--rounds", 32, "--out", tmp_path)
    assert done.exit_code == 0
    assert done.stdout.splitlines()[-1].startswith("No verdict")
    assert json.loads((tmp_path / "signal.json").read_text())["helps"] is None
    assert (tmp_path / "signal.png").exists()


def test_a_bad_file_gets_one_line_and_no_folder(tmp_path):
    (tmp_path / "bad.csv").write_text("Time,CH1\n0,1.5\n1e-9,NaN\n2e-9,0.5\n")
    done = signal(tmp_path / "bad.csv", "--out", tmp_path / "out")
    assert done.exit_code == 1
    assert re.fullmatch(r"Error: .*bad.csv: line 3 has 'NaN'.*\n", done.stderr)
    assert not (tmp_path / "out").exists()
