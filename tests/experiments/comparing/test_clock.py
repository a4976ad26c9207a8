import time

import pytest

from pbrl_gym.experiments import compare
from pbrl_gym.experiments.comparing.clock import training_clock


@pytest.fixture
def windows_ticks(monkeypatch):
    fine = time.process_time
    monkeypatch.setattr(time, "process_time", lambda: fine() // 0.015625 * 0.015625)
    training_clock.cache_clear()
    yield
    training_clock.cache_clear()


def test_a_coarse_cpu_clock_is_not_used(windows_ticks):
    result = compare("FrozenLake-v1", "q", steps=500, seeds=1, episodes=1)
    seconds = [scoring.cpu_seconds for scoring in result.runs[0].scorings]
    assert len(set(seconds)) == 50 and seconds[0] > 0
    assert "times are elapsed ones" in str(result)
