"""Real commands, stopped by real signals at points that they announce through files."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest
from click.testing import CliRunner

from pbrl_gym.cli import main
from tests.toys import ROOT, python

posix = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

LAB = """
import os, time
from pathlib import Path

import gymnasium as gym
from pbrl_gym import QLearning


def wait_while(name):
    if Path(name).exists():
        Path(f"at-{name}-{os.getpid()}").touch()
    while Path(name).exists():
        time.sleep(0.01)


class Coin(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        if self.steps == 150:
            wait_while("hold-step")
        if self.steps == 150 and Path("swallow").exists():
            try:
                wait_while("swallow")
            except BaseException:
                pass
            wait_while("swallow")
        return 0, action + self.np_random.normal(), True, False, {}


class Watched(QLearning):
    def learn(self, *args, **kwargs):
        if kwargs.get("reset_num_timesteps") is False and not self.num_timesteps:
            wait_while(f"hold-{self.session.seed}")
            Path(f"trained-{self.session.seed}").touch()
        return super().learn(*args, **kwargs)

    def save(self, path):
        wait_while("hold-save")
        super().save(path)


gym.register("Coin-v0", Coin, max_episode_steps=1)
"""
TRAIN = "train lab:Coin-v0 --agent lab:Watched --steps 300 --episodes 0 --save m"
COMPARE = (
    "compare lab:Coin-v0 --agents lab:Watched --steps 40 --eval-every 20 --episodes 9 --seeds 4"
)


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Lab:
    """A folder with a user's module, in which commands run."""

    def __init__(self, folder):
        self.folder, self.started = folder, []
        (folder / "lab.py").write_text(LAB)

    def start(self, line, *holds, hangup="SIG_DFL", **streams):
        for name in holds:
            (self.folder / name).touch()
        code = (
            "import signal; from pbrl_gym.cli import main; "
            "signal.signal(signal.SIGINT, signal.default_int_handler); "  # off in a background job
            f"signal.signal(signal.SIGHUP, signal.{hangup}); main()"
        )
        process = subprocess.Popen(
            [sys.executable, "-c", code, *line.split()],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            text=True,
            start_new_session=True,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
        )
        self.started.append(process)
        return process

    def finish(self, line):
        process = self.start(line)
        errors = ended(process)
        assert process.returncode == 0, errors
        return errors

    def wait(self, pattern, count=1):
        process = self.started[-1]
        wait_for(lambda: len(self.find(pattern)) >= count or process.poll() is not None)
        assert process.poll() is None, ended(process)

    def find(self, pattern):
        return sorted(self.folder.glob(pattern))

    def remove(self, pattern):
        for path in self.find(pattern):
            path.unlink()

    def saved_steps(self):
        return python("import lab; print(lab.Watched.load('m').num_timesteps)", self.folder)


def ended(process):
    """Its stderr. Workers share the pipe, so this returns only once they have all ended too."""
    return process.communicate(timeout=200)[1]


@pytest.fixture
def lab(tmp_path):
    made = Lab(tmp_path)
    yield made
    for process in made.started:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@posix
@pytest.mark.parametrize(("name", "said"), [("SIGINT", "Ctrl-C"), ("SIGTERM", "SIGTERM")])
def test_train_saves_when_stopped_and_more_signals_do_not_spoil_it(lab, name, said):
    number = getattr(signal, name)
    process = lab.start(TRAIN, "hold-step", "hold-save")
    lab.wait("at-hold-step-*")
    process.send_signal(number)
    lab.wait("at-hold-save-*")
    for again in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        process.send_signal(again)
    lab.remove("hold-save")
    assert ended(process) == f"Stopped by {said}.\n"
    assert process.returncode == 128 + number
    assert lab.saved_steps() == "149"


@posix
def test_a_first_signal_during_the_save_waits_for_it(lab):
    process = lab.start(TRAIN, "hold-save")
    lab.wait("at-hold-save-*")
    process.terminate()
    lab.remove("hold-save")
    assert ended(process) == "Stopped by SIGTERM.\n"
    assert lab.saved_steps() == "300"


@posix
def test_a_closed_terminal_does_not_lose_the_save(lab):
    window, terminal = os.openpty()
    process = lab.start(TRAIN, "hold-step", stdout=terminal, stderr=terminal)
    os.close(terminal)
    lab.wait("at-hold-step-*")
    os.close(window)
    process.send_signal(signal.SIGHUP)
    assert process.wait(200) != 0
    assert lab.saved_steps() == "149"


@posix
def test_sighup_stays_ignored_under_nohup(lab):
    process = lab.start(TRAIN, "hold-step", hangup="SIG_IGN")
    lab.wait("at-hold-step-*")
    process.send_signal(signal.SIGHUP)
    lab.remove("hold-step")
    assert (ended(process), process.returncode) == ("", 0)


@posix
def test_an_environment_that_swallows_the_interrupt_is_still_stopped(lab):
    process = lab.start(TRAIN, "swallow")
    lab.wait("at-swallow-*")
    process.terminate()
    assert ended(process) == "Stopped by SIGTERM.\n"


def test_neither_importing_nor_a_finished_command_leaves_a_handler():
    code = """
import signal
def handlers():
    return [signal.getsignal(number) for number in sorted(signal.valid_signals())]
before = handlers()
import pbrl_gym.experiments
from pbrl_gym.cli import main
imported = handlers()
main(["train", "FrozenLake-v1", "--agent=q", "--steps=1", "--episodes=0"], standalone_mode=False)
print(before == imported == handlers())
"""
    assert python(code).endswith("True")


def scorings(folder):
    rows = csv.DictReader((folder / "scorings.csv").read_text("utf-8").splitlines())
    return [{name: cell for name, cell in row.items() if "seconds" not in name} for row in rows]


@posix
@pytest.mark.parametrize(
    ("name", "send"),
    [("SIGTERM", "kill"), ("SIGKILL", "kill"), ("SIGINT", "killpg"), ("SIGHUP", "killpg")],
)
def test_compare_keeps_runs_as_they_finish_and_leaves_no_worker(lab, name, send):
    process = lab.start(f"{COMPARE} --jobs 2 --out out", "hold-0", "hold-3")
    lab.wait("at-hold-*", 2)
    wait_for(lambda: sum(path.stat().st_size > 0 for path in lab.find("out/*/*")) == 2)
    getattr(os, send)(process.pid, getattr(signal, name))
    errors = ended(process)
    assert process.returncode != 0
    if name != "SIGKILL":
        assert "kept in out" in errors and len(errors.splitlines()) == 1, errors
        return

    lab.remove("hold-*")
    lab.remove("trained-*")
    assert "Carrying on from 2 finished results" in lab.finish(f"{COMPARE} --jobs 1 --out out")
    assert [path.name for path in lab.find("trained-*")] == ["trained-0", "trained-3"]
    assert not lab.find("out/unfinished-*")
    carried_on = scorings(lab.folder / "out")
    assert lab.finish(f"{COMPARE} --jobs 1 --out out") == ""
    assert len(lab.find("trained-*")) == 4
    assert carried_on == scorings(lab.folder / "out")


@posix
def test_an_edited_module_starts_afresh_and_leaves_the_kept_work(lab):
    line = f"{COMPARE} --jobs 1 --out out"
    process = lab.start(line, "hold-2")
    lab.wait("at-hold-*")
    process.terminate()
    ended(process)
    lab.remove("hold-*")
    lab.remove("trained-*")
    (lab.folder / "lab.py").write_text(LAB.replace("action +", "10 * action +"))
    assert "Starting afresh" in lab.finish(line)
    assert len(lab.find("trained-*")) == 4
    (lab.folder / "lab.py").write_text(LAB)
    assert "Carrying on from 2" in lab.finish(line)


@posix
def test_tune_stops_in_one_line_and_leaves_no_worker(lab):
    process = lab.start("tune FrozenLake-v1 --agent q --trials 10000 --jobs 2 --out out")
    lab.wait("out/*/*")
    process.terminate()
    (said,) = ended(process).splitlines()
    assert said.startswith("Stopped by SIGTERM. Finished work is kept")


def test_kept_work_outlives_a_failure_to_write_the_final_files(tmp_path, monkeypatch):
    line = ["tune", "FrozenLake-v1", "--agent=q", "--rounds=2", "--episodes=5", "--trials=5"]
    line += ["--jobs=1", f"--out={tmp_path}"]
    (tmp_path / "trials.csv").mkdir()
    assert CliRunner().invoke(main, line).exit_code == 1
    first = json.loads((tmp_path / "tuning.json").read_text("utf-8"))
    (tmp_path / "trials.csv").rmdir()
    monkeypatch.setattr("pbrl_gym.experiments.tuning.problem.run_rounds", None)
    done = CliRunner().invoke(main, line)
    assert done.exit_code == 0 and "Carrying on" in done.stderr
    assert json.loads((tmp_path / "tuning.json").read_text("utf-8")) == first
    assert sorted(path.name for path in tmp_path.iterdir()) == ["trials.csv", "tuning.json"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "cp437"])
@pytest.mark.parametrize("line", ["say", "say --help"])
def test_output_never_fails_on_a_character(encoding, line):
    code = """
import click
from pbrl_gym.cli import main
TEXT = "σ ≥ Δ 光"
main.add_command(click.Command("say", help=TEXT, callback=lambda: print(TEXT)))
main()
"""
    environment = os.environ | {"PYTHONIOENCODING": encoding, "PYTHONPATH": str(ROOT)}
    printed = subprocess.check_output([sys.executable, "-c", code, *line.split()], env=environment)
    if (encoding, line) == ("ascii", "say --help"):  # click takes ASCII for a mistake
        assert "σ ≥ Δ 光" in printed.decode("utf-8")
    else:
        expected = "σ ≥ Delta \\u5149" if encoding == "cp437" else "sigma >= Delta \\u5149"
        assert expected in printed.decode(encoding)
