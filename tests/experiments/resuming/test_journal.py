import dataclasses
import threading
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import compare, output, tune
from pbrl_gym.experiments.comparing import comparison
from pbrl_gym.experiments.resuming.journal import Checkpoint, Journal, journal_in
from pbrl_gym.experiments.studies import cvqnn, pbrl
from pbrl_gym.experiments.tuning import paper, problem
from pbrl_gym.sources import Recording


class Point(NamedTuple):
    x: object


def test_a_result_comes_back_with_its_types(tmp_path):
    value = {1: (None, -np.inf, 0.1, "σ"), "b": [Point(np.float32(2)), np.eye(2, dtype=np.int8)]}
    Journal(tmp_path).write("key", value)
    assert repr(Journal(tmp_path, (Point,)).read("key")) == repr(value)
    assert Journal(tmp_path).read("key") is None  # a class is never looked up by its name


def test_a_cut_changed_or_misplaced_entry_is_not_read(tmp_path):
    journal = Journal(tmp_path)
    journal.write("key", [12345, np.arange(3)])
    (path,) = journal.files()
    whole = path.read_bytes()
    journal.write("other", 7)
    (other,) = set(journal.files()) - {path}
    cuts = [whole[:length] for length in range(len(whole))]
    for damaged in [*cuts, whole.replace(b"12345", b"12346"), other.read_bytes()]:
        path.write_bytes(damaged)
        assert journal.read("key") is None
    assert journal.count() == 1
    assert journal.once("key", lambda: 0) == 0 == journal.read("key")


def test_a_journal_that_cannot_write_says_so_once(tmp_path, capsys):
    (tmp_path / "file").touch()
    journal = Journal(tmp_path / "file" / "below")
    assert [journal.once(key, lambda: 1) for key in "ab"] == [1, 1]
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_nothing_is_kept_for_inputs_that_cannot_be_identified(tmp_path, capsys):
    with journal_in(tmp_path, [threading.Lock()]) as journal:
        journal.write("key", 1)
        assert not list(tmp_path.iterdir())
    assert "will not be kept" in capsys.readouterr().err


def test_checkpoint_must_be_a_path():
    with pytest.raises(TypeError, match="checkpoint must be"):
        compare("FrozenLake-v1", "q", checkpoint=True)


def test_a_failed_run_is_not_kept(tmp_path):
    with Checkpoint(tmp_path) as checkpoint:
        result = compare("FrozenLake-v1", "ucb,q", steps=50, episodes=2, checkpoint=checkpoint)
        assert list(result.failures) == ["UCB"]
        assert len(list(tmp_path.glob("*/*"))) == 5


def compared(**keep):
    env = gym.make("FrozenLake-v1")
    agents = ["q", ("q", {"epsilon": 0.5})]
    result = compare(env, agents, steps=400, eval_every=200, episodes=20, seeds=2, **keep)
    return [
        (run.agent, run.seed, run.settings, [each._replace(cpu_seconds=0) for each in run.scorings])
        for run in result.runs
    ]


def searched(**keep):
    return vars(tune(QLearning, "CliffWalking-v1", episodes=30, rounds=4, trials=10, **keep))


def tuned_as_published(**keep):
    task = "pbrl_gym/PaperCartPole-v0"
    return vars(tune(PBRL, task, method="paper", rounds=2, episodes=30, target=40, **keep))


def pbrl_study(**keep):
    recording = Recording(np.random.default_rng(0).normal(size=2000))
    study = pbrl.run_study(recording, rounds=32, episodes=40, **keep)
    assert study.runs["chaos", 1].settings["source"] == recording
    return output.plain({key: dataclasses.asdict(run) for key, run in study.runs.items()})


def cvqnn_study(**keep):
    return output.plain(cvqnn.run_study(runs=2, pulls=10_000, **keep).curves)


@pytest.mark.parametrize(
    ("job", "module", "work", "repeated"),
    [
        (compared, comparison, "trial", 0),
        (searched, problem, "run_rounds", 0),
        (tuned_as_published, problem, "run_rounds", 1),  # the one round that finds the target
        (pbrl_study, pbrl, "run_rounds", 0),
        (cvqnn_study, cvqnn, "run_rounds", 0),
    ],
)
def test_a_stopped_job_carries_on_to_the_same_result(
    job, module, work, repeated, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(paper, "SIMPLEX_ITERATIONS", 2)
    monkeypatch.setattr(paper, "GOLDEN_ITERATIONS", 2)
    monkeypatch.setattr(pbrl, "_EPISODES_WORTH_SHARING", 32 * 40)  # some of either kind
    monkeypatch.setattr(cvqnn, "SIGMAS", (0.3,))
    monkeypatch.setattr(cvqnn, "AGENTS", {name: (name, {}) for name in ("tow", "ucb")})
    real, done, limit = getattr(module, work), 0, None

    def counted(*args, **kwargs):
        nonlocal done
        if done == limit:
            raise KeyboardInterrupt
        done += 1
        return real(*args, **kwargs)

    monkeypatch.setattr(module, work, counted)
    unbroken = job()
    assert not list(tmp_path.iterdir())
    total, done = done, 0
    limit = total - 1
    with pytest.raises(KeyboardInterrupt):
        job(checkpoint="kept")
    limit = None
    np.testing.assert_equal(job(checkpoint="kept"), unbroken)
    assert done <= total + repeated
    assert capsys.readouterr().err.startswith("Carrying on")
    assert not list((tmp_path / "kept").iterdir())
