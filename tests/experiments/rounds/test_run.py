import csv
import json

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import CVQNN, PBRL, UCB, QLearning, Thompson, TugOfWar
from pbrl_gym.experiments import run_rounds
from pbrl_gym.experiments.rounds import runner
from pbrl_gym.sources import Normal, Recording
from tests.toys import Script

TASK, PAPER = "pbrl_gym/PaperCartPole-v0", {"rule": "paper"}
BANDIT = "pbrl_gym/ContextualBandit-v0"


@pytest.mark.parametrize(
    ("kind", "task", "settings", "episodes"),
    [
        (PBRL, TASK, PAPER, 12),
        (QLearning, TASK, PAPER, 40),
        (PBRL, "CartPole-v1", {}, 20),
        (PBRL, "FrozenLake-v1", {}, 100),
        (QLearning, "CartPole-v1", {}, 40),
        (QLearning, "Taxi-v4", {}, 5),
        (PBRL, "Acrobot-v1", {}, 4),
        *((kind, BANDIT, {}, 150) for kind in (CVQNN, TugOfWar, UCB, Thompson)),
    ],
)
def test_rounds_agree_with_learn_in_distribution(kind, task, settings, episodes):
    result = run_rounds(kind, task, agent_kwargs=settings, rounds=200, episodes=episodes)
    learned = []
    for seed in range(100):
        model = kind(task, seed=seed, **settings)
        while len(model.history) < episodes:
            model.learn(1000, reset_num_timesteps=False)
        learned.append(model.history.returns[:episodes].mean())
    error = np.sqrt(np.var(learned) / 100 + result.round_returns.var() / 200)
    assert abs(result.mean_returns.mean() - np.mean(learned)) < 3.5 * error


def test_the_python_loop_measures_the_same():
    twin, loop = (
        run_rounds(PBRL, TASK, agent_kwargs=PAPER, rounds=rounds, episodes=10, engine=engine)
        for rounds, engine in [(3200, "compiled"), (96, "python")]
    )
    for measure in ("successes", "variety"):
        assert abs(twin.mean(measure)[-1] - loop.mean(measure)[-1]) < 3.5 * loop.error(measure)[-1]


def test_the_measures_by_hand():
    rows = [(1, 2, False, False), (2, 3, True, False), (3, 1, False, True)]
    result = run_rounds(QLearning, lambda: Script(rows), rounds=3, episodes=21, target=1.5)
    assert result.mean_returns[:2].tolist() == [5, 1] and not result.se_returns.any()
    assert result.mean_lengths[:2].tolist() == [2, 1] and set(result.mean_successes) == {1}
    assert (result.variety.tolist(), result.total_steps, result.fom) == ([2, 2], 96, 21)


def test_errors_are_standard_errors():
    result = run_rounds(QLearning, BANDIT, rounds=20, episodes=1)
    assert result.se_returns[0] == pytest.approx(result.round_returns.std(ddof=1) / 20**0.5)


def test_the_result_depends_on_the_seed_alone(monkeypatch):
    def run(**more):
        return run_rounds(PBRL, TASK, agent_kwargs=PAPER, rounds=150, episodes=30, **more)

    expected = run(seed=1)
    np.testing.assert_equal(run(seed=1, n_jobs=2).by_trace, expected.by_trace)
    assert (run(seed=2).round_returns != expected.round_returns).any()
    monkeypatch.setattr(runner, "_LOCKSTEP_CELLS", 0)
    one_lane = run(seed=1)
    np.testing.assert_equal(one_lane.by_trace, expected.by_trace)
    np.testing.assert_equal(one_lane.round_returns, expected.round_returns)


@pytest.mark.parametrize(
    ("kind", "settings", "low", "high"),
    [(PBRL, {"source": Normal()}, 40, 52), (QLearning, {}, 135, 190)],
)
def test_the_papers_figures_of_merit(kind, settings, low, high):
    result = run_rounds(kind, TASK, agent_kwargs=PAPER | settings, rounds=4000, episodes=300)
    assert low <= result.fom <= high


@pytest.mark.parametrize("engine", ["compiled", "python"])
def test_bandits_give_regret_and_rewards_by_arm(engine):
    env = gym.make("pbrl_gym/SwitchingBandit-v0", schedule={0: [1, 0], 30: [0, 3]})
    result = run_rounds(UCB, env, rounds=5, episodes=60, engine=engine)
    best = np.repeat([1, 3], 30)
    np.testing.assert_allclose(result.mean_regrets, best - result.mean_returns, atol=1e-12)
    np.testing.assert_allclose(result.best_share * best, result.mean_returns)
    assert not result.arm_rewards[:30, 1].any() and not result.arm_rewards[30:, 0].any()


def test_saving_and_plotting(tmp_path):
    settings = PAPER | {"source": Recording(Normal().sample(1000))}
    result = run_rounds(PBRL, TASK, agent_kwargs=settings, rounds=40, episodes=25)
    result.to_csv(tmp_path / "a.csv"), result.to_json(tmp_path / "a.json")
    with (tmp_path / "a.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["mean_successes"]) for row in rows] == result.mean_successes.tolist()
    assert [float(row["variety"]) for row in rows if row["variety"]] == result.variety.tolist()
    saved = json.loads((tmp_path / "a.json").read_text())
    assert saved["settings"]["delta_th"] == 1.767 and saved["versions"]["numpy"] == np.__version__
    assert saved["signal_passes"] == result.total_steps / 1000
    legend = result.plot(tmp_path / "a.png").axes[0].get_legend()
    assert "rule=paper" in legend.get_texts()[0].get_text() and (tmp_path / "a.png").exists()


def test_bad_runs_are_refused():
    with pytest.raises(ValueError, match="target"):
        _ = run_rounds(QLearning, "Taxi-v4", rounds=1, episodes=1).fom
    with pytest.raises(ValueError, match="one step"):
        run_rounds(UCB, "Taxi-v4", rounds=1)
    for bad in ({"rounds": 0}, {"episodes": 10**9}, {"n_jobs": 0}, {"seed": -1}):
        with pytest.raises(ValueError, match=next(iter(bad))):
            run_rounds(QLearning, "Taxi-v4", **bad)
