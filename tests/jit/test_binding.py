"""The compile cache, through an agent that is defined outside the package."""

import multiprocessing
import os
import signal
import threading

import pytest

from pbrl_gym import PBRL
from pbrl_gym.experiments import run_rounds
from tests.toys import python

HELPER = """
from pbrl_gym.engine import kernel
STEP = {step}

@kernel
def bonus():
    return STEP
"""
AGENT = """
from typing import NamedTuple
import numpy as np
import helper
from pbrl_gym import Agent
from pbrl_gym.engine import Rule, below, kernel

class Memory(NamedTuple):
    {fields}

@kernel
def choose(m, turn, state):
    return below(turn, 4)

@kernel
def update(m, turn, step):
    m.count[turn.lane] += helper.bonus()

@kernel
def values(m, turn, state, out):
    for action in range(4):
        out[action] = action

class Counter(Agent):
    def make_rule(self):
        return Rule(choose, update, values)

    def make_memory(self, lanes, slots):
        return Memory(count=np.zeros(lanes), other=np.zeros(lanes))
"""
RUN = """
from numba.core import event
from mine import Counter
with event.install_recorder("numba:compile") as compiled:
    models = [Counter("FrozenLake-v1", engine=engine).learn(10) for engine in {engines}]
print(*(model.memory.count[0] for model in models), bool(compiled.buffer))
"""
FIELDS = ["count: np.ndarray", "other: np.ndarray"]


def test_a_second_process_compiles_nothing_and_edits_are_seen(tmp_path):
    def run(step, fields, engines=("python",)):
        (tmp_path / "helper.py").write_text(HELPER.format(step=step))
        (tmp_path / "mine.py").write_text(AGENT.format(fields="; ".join(fields)))
        cache = {"NUMBA_CACHE_DIR": tmp_path / "cache", "PYTHONDONTWRITEBYTECODE": 1}
        return python(RUN.format(engines=engines), tmp_path, **cache)

    both = "python", "compiled"
    assert run(1, FIELDS, both) == "10.0 10.0 True"
    assert run(1, FIELDS, both) == "10.0 10.0 False"
    assert run(2, FIELDS, both) == "20.0 20.0 True"
    assert run(2, FIELDS[::-1]) == "20.0 True"


def test_everything_runs_where_nothing_can_be_written(tmp_path):
    # Permissions do not bind root, so a file stands where each cache folder would be.
    (tmp_path / "file").touch()
    code = """
from numba.core import caching
caching._CacheLocator.get_suitable_cache_subpath = classmethod(lambda *_: "x")
caching.InTreeCacheLocator.get_cache_path = lambda _: "file/__pycache__"
from pbrl_gym import PBRL
print(PBRL("CartPole-v1", rule="paper", seed=0).learn(2000).history.returns.tolist())
"""
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), tmp_path / "file")
    expected = PBRL("CartPole-v1", rule="paper", seed=0).learn(2000).history.returns
    assert python(code, tmp_path, **blocked) == str(expected.tolist())


def train(queue=None):
    total = PBRL("CartPole-v1", seed=0).learn(2000).history.returns.sum()
    return total if queue is None else queue.put(total)


def test_forked_and_spawned_workers_train_normally():
    expected, context = train(), multiprocessing.get_context("fork")
    queue = context.Queue()
    context.Process(target=train, args=(queue,)).start()
    assert queue.get(timeout=120) == expected
    assert python("from tests.jit.test_binding import train; print(train())") == str(expected)


def interrupt(job):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start deaf to it
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        job()


@pytest.mark.parametrize("engine", ["compiled", "python"])
def test_ctrl_c_leaves_a_model_that_saves_and_trains(engine, tmp_path):
    model = PBRL("CartPole-v1", seed=0, engine=engine).learn(10)
    interrupt(lambda: model.learn(1e12))
    model.save(tmp_path / "model")
    steps = PBRL.load(tmp_path / "model").num_timesteps
    assert 0 <= steps - model.history.lengths.sum() <= 500
    assert model.learn(10, reset_num_timesteps=False).num_timesteps == steps + 10


def test_ctrl_c_stops_rounds():
    def run(episodes):
        run_rounds(
            PBRL, "CartPole-v1", agent_kwargs={"rule": "paper"}, rounds=9999, episodes=episodes
        )

    run(1)
    interrupt(lambda: run(100_000))
