"""A round does no work that grows with the length of a recording."""

import os
from collections import Counter

import numpy as np
import pytest

from pbrl_gym import PBRL, TugOfWar
from pbrl_gym.envs import BernoulliBandit
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.rounds import runner
from pbrl_gym.sources import Recording, Source, Stream, Surrogate
from pbrl_gym.wrappers import EntropyObservation

BANDIT = "pbrl_gym/BernoulliBandit-v0"


class Logged(Source):
    """A user's source that notes in a file, from any process, each use of all its samples."""

    family, std = "uniform", 74.0

    def __init__(self, log, length=5000, seed=0):
        self.log, self.length = log, length
        self.levels = np.random.default_rng(seed).integers(-127, 129, length, np.int16)

    def note(self, event):
        with self.log.open("a") as file:
            print(event, os.getpid(), file=file)

    def trace(self, index):
        self.note("trace")
        return self.levels

    @property
    def bank_length(self):
        return self.length

    def distribution(self):
        self.note("count")
        return super().distribution()

    def arguments(self):
        self.note("repr")
        return {}

    def __getstate__(self):
        self.note("pickle")
        return vars(self)

    def __setstate__(self, state):
        vars(self).update(state)
        self.note("unpickle")


def most_in_a_process(log):
    most = Counter()
    for line, times in Counter(log.read_text().splitlines()).items():
        most[line.split()[0]] = max(most[line.split()[0]], times)
    return most


@pytest.mark.parametrize("kind", [TugOfWar, PBRL])
@pytest.mark.parametrize("engine", ["compiled", "python"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("channel", [False, True])
def test_more_rounds_make_no_more_passes(kind, engine, shuffled, channel, tmp_path):
    def passes(rounds):
        log = tmp_path / str(rounds)
        source = Surrogate(Logged(log)) if shuffled else Logged(log)
        env = EntropyObservation(BernoulliBandit(), source) if channel else BANDIT
        settings = {} if channel else {"source": source}
        run_rounds(kind, env, agent_kwargs=settings, rounds=rounds, episodes=5, engine=engine)
        return most_in_a_process(log)

    few, many = passes(32), passes(96)
    assert few == many and many["count"] == 1 and many["trace"] <= 5


@pytest.mark.parametrize("engine", ["compiled", "python"])
@pytest.mark.parametrize("length", [5000, 1_000_000])
def test_a_worker_gets_the_signal_once(engine, length, tmp_path):
    def run(log, n_jobs):
        settings = {"source": Surrogate(Logged(log, length)), "engine": engine}
        return run_rounds(
            TugOfWar, BANDIT, agent_kwargs=settings, rounds=48, episodes=20, n_jobs=n_jobs
        )

    log = tmp_path / "two"
    np.testing.assert_equal(run(log, 2).by_trace, run(tmp_path / "one", 1).by_trace)
    most = most_in_a_process(log)
    assert most["pickle"] == most["unpickle"] == log.read_text().count("count ") == 1
    assert most["trace"] <= 4


def test_the_rows_read_do_not_grow_with_the_recording(monkeypatch):
    read, rows = [], Stream.rows

    def counted(stream, start, count):
        read.append(count)
        return rows(stream, start, count)

    monkeypatch.setattr(Stream, "rows", counted)
    settings = {"source": Recording(np.random.default_rng(0).normal(size=1_000_000))}
    run_rounds(TugOfWar, BANDIT, agent_kwargs=settings, rounds=40, episodes=100)
    assert sum(read) == 40 * 100


@pytest.mark.parametrize(
    ("kind", "task", "settings", "episodes"),
    [(TugOfWar, BANDIT, {}, 400), (PBRL, "pbrl_gym/PaperCartPole-v0", {"rule": "paper"}, 10)],
)
def test_fetched_rows_are_the_tapes(kind, task, settings, episodes, monkeypatch):
    settings = settings | {"source": Surrogate(Recording(np.arange(3000)))}
    results = []
    for cost in 10**9, -(10**9):  # never fetch, and always: the last rounds wrap around
        monkeypatch.setattr(runner, "_ROWS_A_FETCH", cost)
        results.append(run_rounds(kind, task, agent_kwargs=settings, rounds=40, episodes=episodes))
    np.testing.assert_equal(results[0].by_trace, results[1].by_trace)


def test_sources_that_print_alike_do_not_share_a_tape(tmp_path):
    first, second = (
        run_rounds(TugOfWar, BANDIT, agent_kwargs={"source": source}, rounds=8, episodes=50)
        for source in (Logged(tmp_path / "log"), Logged(tmp_path / "log", seed=1))
    )
    assert (first.round_returns != second.round_returns).any()
