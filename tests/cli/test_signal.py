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


def test_the_output_names_the_column_and_the_interval(tmp_path):
    path = scope_file(tmp_path / "scope.csv", 600)
    done = signal(path, "--channel", 2, "--rounds", 8, "--out", tmp_path)
    line = "Channel: CH2. Interval between samples: 25 ps."
    assert line in done.stdout.splitlines()
    assert line in (tmp_path / "report.md").read_text("utf-8")
    saved = json.loads((tmp_path / "signal.json").read_text())
    assert (saved["channel"], saved["interval"]) == ("CH2", 2.5e-11)


def test_options_overrule_the_guesses_for_one_command_only(tmp_path):
    path = tmp_path / "scope.txt"
    path.write_bytes("7\t7\n电压\tB\n1\t5\n2,5\t3\n4\t9\n".encode("gbk"))
    given = "--file-interval 2e-9 --time none --delimiter tab --decimal , --skip-rows 1"
    done = signal(path, *given.split(), "--encoding", "gbk", "--rounds", 8, "--out", tmp_path)
    assert "Channel: 电压. Interval between samples: 2 ns." in done.stdout
    later = signal(scope_file(path, 600), "--rounds", 8, "--out", tmp_path)
    assert "Channel: CH1. Interval between samples: 25 ps." in later.stdout


def test_an_error_names_the_option_that_settles_it(tmp_path):
    (tmp_path / "pairs.csv").write_text("3,25\n1,5\n4,75\n2,125\n")
    done = signal(tmp_path / "pairs.csv", "--out", tmp_path)
    assert done.stderr.endswith("pass --delimiter ',' or --decimal ','\n")


@pytest.mark.parametrize("command", ["train", "compare", "tune", "reproduce pbrl"])
def test_every_command_with_a_source_takes_the_options(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    words = command.split() if " " in command else [command, "CartPole-v1"]
    path = str(scope_file(tmp_path / "scope.csv", 600))
    done = CliRunner().invoke(main, [*words, "--source", path, "--time", "Zeit"])
    assert "--time 'Zeit' names no column" in done.stderr
    done = CliRunner().invoke(main, [*words, "--skip-rows", "0"])
    assert "--skip-rows is for files, not 'laser'" in done.stderr
