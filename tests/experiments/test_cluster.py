"""A real Dask cluster of worker processes on loopback gives exactly the result of one process."""

import os

import gymnasium as gym
import joblib
import numpy as np
import pytest
from click.testing import CliRunner

from pbrl_gym import PBRL, QLearning, Thompson, register_bandit
from pbrl_gym.cli import main
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.workers import spread
from pbrl_gym.sources import Recording

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            scheduler_port=0,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            worker_dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def forget_ids():
    yield
    for id in [id for id in gym.registry if id.startswith("OnlyHere")]:
        del gym.registry[id]


def tasks_so_far(client):
    return client.cluster.scheduler.n_tasks


def on_cluster(client, *arguments, **keywords):
    before = tasks_so_far(client)
    with joblib.parallel_config(backend="dask"):
        result = run_rounds(*arguments, **keywords)
    assert tasks_so_far(client) > before + 1
    return result


def assert_same(a, b):
    assert a.total_steps == b.total_steps
    assert len(set(a.round_returns)) > 1
    np.testing.assert_array_equal(a.round_returns, b.round_returns)
    assert a.by_trace.keys() == b.by_trace.keys()
    for measure in a.by_trace:
        np.testing.assert_array_equal(a.by_trace[measure], b.by_trace[measure])


def known_to_workers(client, id):
    return any(client.run(lambda: id in __import__("gymnasium").registry).values())


def register_corridor(on_reset=lambda: None):
    class Corridor(gym.Env):  # local, so that no worker can import it
        observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            on_reset()
            self.place = 0
            return 0, {}

        def step(self, action):
            self.place = max(0, self.place + (1 if action else -1))
            return self.place, self.np_random.normal(-1), self.place == 4, False, {}

    gym.register("OnlyHereCorridor-v0", Corridor, max_episode_steps=30)
    return "OnlyHereCorridor-v0"


def test_a_bandit_registered_only_here(client):
    register_bandit("OnlyHereBandit-v0", means=[0.1, 0.7, 0.4], sigma=0.5)
    job = {"rounds": 100, "episodes": 50, "seed": 3}
    alone = run_rounds(Thompson, "OnlyHereBandit-v0", n_jobs=1, **job)
    shared = on_cluster(client, Thompson, "OnlyHereBandit-v0", **job)
    assert not known_to_workers(client, "OnlyHereBandit-v0")
    assert_same(alone, shared)
    np.testing.assert_array_equal(alone.arm_rewards, shared.arm_rewards)


def test_a_class_registered_only_here(client):
    id, job = register_corridor(), {"rounds": 40, "episodes": 10, "seed": 4}
    alone = run_rounds(QLearning, id, n_jobs=1, **job)
    assert_same(alone, on_cluster(client, QLearning, id, **job))
    assert not known_to_workers(client, id)


def test_a_recording_reaches_the_workers(client):
    recording = Recording(np.random.default_rng(0).gamma(2, size=50_000))
    job = {"agent_kwargs": {"rule": "paper", "source": recording}, "rounds": 200, "episodes": 20}
    alone = run_rounds(PBRL, "pbrl_gym/PaperCartPole-v0", n_jobs=1, **job)
    assert_same(alone, on_cluster(client, PBRL, "pbrl_gym/PaperCartPole-v0", **job))


def written(folder, *arguments):
    result = CliRunner().invoke(main, [*arguments, "--out", str(folder)])
    assert result.exit_code == 0, result.output
    return {path.name: path.read_text() for path in folder.iterdir() if path.suffix != ".png"}


@pytest.mark.parametrize("command", ["tune", "reproduce"])
def test_the_scheduler_option(client, tmp_path, command):
    np.save(tmp_path / "scope.npy", np.random.default_rng(1).normal(size=20_000))
    arguments = {
        "tune": f"tune {register_corridor()} --agent q --rounds 2 --episodes 5 --trials 5".split(),
        "reproduce": [
            *["reproduce", "pbrl", "--rounds", "32", "--episodes", "40"],
            *["--source", str(tmp_path / "scope.npy")],
        ],
    }[command]
    alone = written(tmp_path / "alone", *arguments, "--jobs", "1")
    before = tasks_so_far(client)
    shared = written(tmp_path / "shared", *arguments, "--scheduler", client.scheduler.address)
    assert tasks_so_far(client) > before + 1
    assert len(alone) >= 2
    assert shared == alone


def test_a_task_keeps_its_own_rounds_to_itself(client):
    def task():
        return run_rounds(QLearning, "FrozenLake-v1", rounds=200, episodes=2, n_jobs=1).total_steps

    before = tasks_so_far(client)
    with joblib.parallel_config(backend="dask"):
        found = list(spread(task, [(), ()], None))
    assert tasks_so_far(client) == before + 2
    assert found == [task()] * 2


def test_a_cluster_of_one_thread_still_does_the_work(client, monkeypatch):
    monkeypatch.setattr(client, "ncores", lambda: {"only": 1})
    with joblib.parallel_config(backend="dask"):
        assert os.getpid() not in list(spread(os.getpid, [()], None))


def test_a_worker_that_dies_mid_run(client, tmp_path):
    caller, resets, death = os.getpid(), tmp_path / "resets", tmp_path / "death"

    def die_once():
        if os.getpid() == caller:
            return
        with resets.open("a") as file:
            file.write(".")
        if resets.stat().st_size > 200:  # some tasks are done, and this one is under way
            try:
                with death.open("x") as file:
                    file.write(str(os.getpid()))
            except FileExistsError:
                return
            os._exit(1)

    id = register_corridor(die_once)
    recording = Recording(np.random.default_rng(2).normal(size=50_000))
    settings = {"rule": "paper", "failure": "terminated", "source": recording}
    job = {"agent_kwargs": settings, "rounds": 48, "episodes": 10, "seed": 5}
    alone = run_rounds(PBRL, id, n_jobs=1, **job)
    workers = set(client.run(os.getpid).values())
    shared = on_cluster(client, PBRL, id, **job)
    assert int(death.read_text()) in workers - set(client.run(os.getpid).values())
    assert_same(alone, shared)


def test_a_task_that_kills_every_worker_is_an_error(client, monkeypatch):
    monkeypatch.setattr(client.cluster.scheduler, "allowed_failures", 0)
    with joblib.parallel_config(backend="dask"):
        with pytest.raises(ChildProcessError, match="gave up on a task"):
            list(spread(os._exit, [(1,)], None))
        assert list(spread(abs, [(-1,), (-2,)], None)) == [1, 2]


def test_a_large_argument_outlives_its_worker(client, tmp_path):
    def total(values):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return values.sum()

    with joblib.parallel_config(backend="dask"):
        assert list(spread(total, [(np.ones(10_000),)], None)) == [10_000]
