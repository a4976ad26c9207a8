import dataclasses

import pytest

from benchmarks import bench_compare
from pbrl_gym.experiments.comparing.protocol import Protocol
from pbrl_gym.experiments.comparing.runs import Run, Scoring
from pbrl_gym.experiments.comparing.standings import standing

PROTOCOL = Protocol("Task", 1000, 10, 5, None, 1.0, "user", True, False)


def test_a_baseline_is_reused_only_under_the_same_protocol(tmp_path, monkeypatch):
    monkeypatch.setattr(bench_compare, "OUT", tmp_path)
    monkeypatch.setattr(bench_compare, "BASELINE_SEEDS", [0])
    monkeypatch.setitem(bench_compare.TARGETS, "CartPole-v1", 10)
    _, measured, reused = bench_compare.baseline("CartPole-v1", "a2c")
    assert (reused, measured[0].scorings[-1].steps) == (0, 104)
    assert bench_compare.baseline("CartPole-v1", "a2c")[1:] == (measured, 1)
    monkeypatch.setitem(bench_compare.TARGETS, "CartPole-v1", 11)
    assert bench_compare.baseline("CartPole-v1", "a2c")[2] == 0


def agent(name, steps, seconds, solved=True):
    last = Scoring(steps, seconds, 1.0, 0.0, 0, 1.0, None)
    run = Run(name, 0, scorings=[last], solved=last if solved else None)
    return standing([run], dataclasses.replace(PROTOCOL, steps=steps))


def test_ratios_are_against_the_best_peer_and_an_unsolved_pbrl_misses():
    slow, lean, stuck = agent("slow", 400, 9), agent("lean", 800, 3), agent("stuck", 1000, 1, False)
    ours, peers = agent("ours", 100, 0.06), [stuck, slow, lean]
    assert bench_compare._versus("Task", "steps", ours, peers, 0.5).figure == 0.25
    row = bench_compare._versus("Task", "cpu_seconds", ours, peers, 0.01)
    assert (row.figure, row.verdict) == (pytest.approx(0.02), "MISSED")
    assert "upper bound" in bench_compare._versus("Task", "steps", ours, [stuck], 0.5).job
    unsolved = agent("ours", 100, 0.001, False)
    assert bench_compare._versus("Task", "steps", unsolved, peers, 0.5).verdict == "MISSED"
