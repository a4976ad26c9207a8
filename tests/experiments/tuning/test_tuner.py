import csv
import json
import math
from dataclasses import dataclass
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pbrl_gym import CVQNN, PBRL, UCB, Agent, QLearning, Thompson, TugOfWar
from pbrl_gym.agents import Settings
from pbrl_gym.engine import Rule, kernel, uniform
from pbrl_gym.experiments import run_rounds, tune
from pbrl_gym.experiments.tuning import paper
from pbrl_gym.experiments.tuning.problem import Problem
from pbrl_gym.experiments.tuning.space import Range
from pbrl_gym.sources import LaserChaos, Normal, Surrogate, Uniform

TASK, BANDIT = "pbrl_gym/PaperCartPole-v0", "pbrl_gym/GaussianBandit-v0"
ARMS = {"env_kwargs": {"means": [0.0, 1.0], "sigma": 1.0}, "episodes": 50}


@dataclass(frozen=True, kw_only=True)
class DialSettings(Settings):
    x: float = 1.0
    notch: int = 0
    mode: str = "on"


class Odds(NamedTuple):
    second: np.ndarray


@kernel
def _choose(m, turn, state):
    return 1 if uniform(turn) < m.second[0] else 0


@kernel
def _update(m, turn, step):
    return None


@kernel
def _values(m, turn, state, out):
    out[0], out[1] = 1 - m.second[0], m.second[0]


def true_return(x=1.0, notch=0, mode="on"):
    return math.exp(-(math.log(x / 4) ** 2) - (notch - 2) ** 2 / 20) * (mode == "on")


class Dial(Agent):
    """A user's agent that never learns: on `ARMS` its mean return is `true_return`."""

    Settings = DialSettings

    def configure(self, settings):
        if settings.x <= 0 or (settings.x > 8 and settings.notch > 3):
            raise ValueError("x is out of range")
        return settings

    def make_rule(self):
        return Rule(_choose, _update, _values)

    def make_memory(self, lanes, slots):
        s = self.settings
        return Odds(np.array([true_return(s.x, s.notch, s.mode)]))


def test_it_finds_a_known_optimum_and_scores_it_truly():
    result = tune(Dial, BANDIT, **ARMS)
    assert list(result.best) == ["x"]
    assert 3 < result.best["x"] < 5.3
    assert result.score == pytest.approx(true_return(**result.best), abs=4 * result.score_error)
    assert result.default_score == pytest.approx(true_return(), abs=4 * result.default_error)
    assert result.score_error == pytest.approx(1.07 / math.sqrt(128 * 50), rel=0.4)


def test_a_space_of_ranges_whole_numbers_and_choices_with_a_refused_corner():
    space = {"x": (0.5, 20), "notch": (0, 6), "mode": ["off", "on"]}
    result = tune(Dial, BANDIT, space=space, rounds=16, **ARMS)
    assert true_return(**result.best) > 0.8
    assert {type(trial.settings["notch"]) for trial in result.trials} == {int}
    assert -math.inf in [trial.score for trial in result.trials]


def test_luck_in_the_search_neither_replaces_the_defaults_nor_reaches_the_score():
    noise = {"env_kwargs": {"means": [0.0, 0.0], "sigma": 1.0}, "episodes": 20, "rounds": 4}
    results = [tune(Thompson, BANDIT, trials=10, seed=seed, **noise) for seed in range(12)]
    assert sum(result.best != result.defaults for result in results) <= 2
    assert abs(np.mean([result.score for result in results])) < 3 / math.sqrt(12 * 16 * 20)
    assert all(len(set(result.settings["seeds"].values())) == 3 for result in results)


def test_the_best_possible_defaults_stand():
    best = {"x": 4.0, "notch": 2}
    result = tune(Dial, BANDIT, agent_kwargs=best, space={"x": (1, 8)}, trials=10, **ARMS)
    assert result.agent_kwargs == best
    assert result.score == result.default_score
    assert "they stand" in str(result)


def test_the_tuned_keywords_do_better_in_a_run_of_our_own():
    result = tune(QLearning, "CliffWalking-v1", episodes=60, rounds=8, trials=20)
    job = {"rounds": 32, "episodes": 60, "seed": 77}
    tuned = run_rounds(QLearning, "CliffWalking-v1", agent_kwargs=result.agent_kwargs, **job)
    usual = run_rounds(QLearning, "CliffWalking-v1", **job)
    assert tuned.round_returns.mean() > usual.round_returns.mean() + 10


@pytest.mark.parametrize(
    ("agent", "env", "keywords", "expected"),
    [
        (PBRL, "FrozenLake-v1", {}, {"gamma"}),
        (PBRL, TASK, {"rule": "paper"}, {"gamma", "delta_th", "penalty"}),
        (QLearning, "FrozenLake-v1", {"gamma": 0.9}, {"epsilon", "learning_rate"}),
        (CVQNN, BANDIT, {}, {"epsilon", "learning_rate"}),
        (TugOfWar, BANDIT, {}, set()),
        (UCB, BANDIT, {}, {"exploration"}),
        (Thompson, BANDIT, {}, {"exploration"}),
    ],
)
def test_every_agent_has_a_default_space_that_it_accepts(agent, env, keywords, expected):
    result = tune(agent, env, agent_kwargs=keywords, rounds=2, episodes=5, trials=5)
    assert result.best.keys() >= expected
    assert not result.best.keys() & keywords.keys()
    for name, axis in result.settings["space"].items():
        for value in axis.extremes:
            agent(env, **keywords | {name: value})


def test_the_number_of_workers_changes_nothing():
    job = {"episodes": 20, "rounds": 4, "trials": 10, "seed": 1}
    one, two = (tune(QLearning, "CliffWalking-v1", n_jobs=n, **job) for n in (1, 2))
    assert (one.trials, one.best, one.score) == (two.trials, two.best, two.score)


class Endless(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, ends_at=None):
        self.ends_at = ends_at

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, 1.0, False, self.steps == self.ends_at, {}


@pytest.mark.parametrize(("ends_at", "length"), [(None, 1000), (1500, 1500)])
def test_endless_episodes_are_cut_and_long_ones_are_not(ends_at, length):
    assert tune(QLearning, Endless(ends_at), rounds=1, episodes=1, trials=5).score == length


def test_rounds_default_to_the_episodes_of_a_usual_run():
    assert tune(Dial, BANDIT, rounds=1, trials=5).settings["episodes"] == 50_000


def test_saved_files_hold_the_result(tmp_path):
    result = tune(Dial, BANDIT, trials=5, rounds=2, **ARMS)
    result.save(tmp_path)
    saved = json.loads((tmp_path / "tuning.json").read_text())
    assert (saved["best"], saved["score"]) == (result.best, result.score)
    rows = list(csv.DictReader((tmp_path / "trials.csv").read_text().splitlines()))
    assert [float(row["x"]) for row in rows] == [trial.settings["x"] for trial in result.trials]


@given(
    st.floats(1e-9, 0.5), st.floats(1e-6, 0.4999), st.sampled_from(["linear", "log", "logit"]),
    st.floats(0, 1),
)  # fmt: skip
def test_a_range_keeps_to_its_ends_and_inverts(low, width, scale, place):
    axis = Range(low, low + width, scale)
    assert axis.low <= axis.value(place) <= axis.high
    assert axis.place(axis.value(place)) == pytest.approx(place, abs=0.002)


@pytest.mark.parametrize(
    ("agent", "keywords", "message"),
    [
        (PBRL(TASK, rule="paper", source=Normal()), {}, "Agent class"),
        (QLearning, {"method": "grid"}, "method must be"),
        (QLearning, {"space": {}}, "at least 1"),
        (QLearning, {"space": ["gamma"]}, "space must map"),
        (QLearning, {"space": {"gama": (0.1, 0.9)}}, "did you mean 'gamma'"),
        (QLearning, {"space": {"gamma": (0.5, 2)}}, "gamma must be in"),
        (QLearning, {"space": {"gamma": (0.9, 0.5)}}, "high end of gamma"),
        (QLearning, {"space": {"gamma": (0, 1, "log")}}, "above 0"),
        (QLearning, {"space": {"gamma": 0.9}}, "list of choices"),
        (QLearning, {"space": {"gamma": []}}, "number of choices"),
        (QLearning, {"agent_kwargs": {"seed": 1}}, "pass seed= to tune"),
        (QLearning, {"trials": 2}, "trials must be at least 5"),
        (QLearning, {"rounds": 0}, "rounds must be at least 1"),
        (QLearning, {"target": 100}, "target has no effect"),
        (Dial, {"agent_kwargs": {"x": 2.0}}, "no real-valued setting"),
        (UCB, {"method": "paper"}, "tunes PBRL and QLearning"),
        (PBRL, {"method": "paper", "space": {"gamma": (0, 1)}}, "space has no effect"),
        (PBRL, {"method": "paper", "agent_kwargs": {"rule": "td"}}, "only rule="),
        (PBRL, {"method": "paper", "agent_kwargs": {"gamma": 0.5}}, "tunes gamma"),
        (PBRL, {"method": "paper", "env_kwargs": {"max_episode_steps": 99}}, "needs target="),
    ],
)
def test_bad_input_is_refused_by_name(agent, keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tune(agent, TASK, **keywords)


def test_nelder_mead_makes_exactly_the_iterations_asked_for():
    # Down a slope in one dimension, each iteration expands: it doubles the simplex.
    assert paper.nelder_mead(lambda x: -x[0], [[0.0], [1.0]], 20) == [2**21 - 1]
    calls = []
    paper.nelder_mead(lambda x: calls.append(x) or 7, [[0.0], [1e-9]], 20)
    assert len(calls) == 2 + 20 * 3  # on a plateau: reflect, contract, shrink


@given(st.floats(-1.9, 3.1))
def test_golden_section_narrows_at_the_golden_rate(lowest):
    # Lopsided, since a symmetric loss can tie, and the paper's rule for ties narrows more slowly.
    found = paper.golden_section(
        lambda c: max(lowest - c, np.pi * (c - lowest)), paper.GOLDEN_START, 25
    )
    assert abs(found - lowest) < 5.24 * 0.6181**24


def test_golden_section_closes_in_on_a_tie():
    calls = []
    paper.golden_section(lambda c: calls.append(c) or 1000, (0, 4, 6, 10), 2)
    assert calls[4:] == pytest.approx([0.5, 4.1, 5.9, 9.5, 0.95, 4.19, 5.81, 9.05])


@pytest.mark.parametrize(
    ("source", "scaled_on"), [(LaserChaos(), Surrogate(LaserChaos())), (Uniform(), Uniform())]
)
def test_the_papers_method_follows_the_appendix(monkeypatch, source, scaled_on):
    asked, real = [], Problem.run

    def small_run(problem, settings, rounds, seed, n_jobs):
        asked.append((settings, rounds, seed))
        return real(problem, settings, min(rounds, 32), seed, n_jobs)

    monkeypatch.setattr(Problem, "run", small_run)
    result = tune(
        PBRL, TASK, method="paper", agent_kwargs={"source": source}, episodes=60, target=120
    )
    simplex, golden = (
        [trial for trial in result.trials if trial.stage == stage]
        for stage in ("Nelder-Mead", "golden section")
    )
    start = [[0.1, 11, 0.99], [0.1, 999, 0.5], [9.9, 11, 0.5], [0.1, 11, 0.01]]
    assert [list(trial.settings.values()) for trial in simplex[:4]] == start
    base = golden[1].settings
    assert golden[1].settings in [
        t.settings for t in simplex if t.score == min(s.score for s in simplex)
    ]
    scales = [trial.settings["penalty"] / base["penalty"] for trial in golden[:4]]
    assert np.log10(scales) == pytest.approx([-2, 0, 1.236068, 3.236068])
    assert result.best["gamma"] == pytest.approx(base["gamma"], rel=1e-3)
    assert result.best["penalty"] / result.best["delta_th"] == pytest.approx(
        base["penalty"] / base["delta_th"], rel=2e-3
    )

    def in_range(delta_th, penalty, gamma):
        return 0 < delta_th < 10 and 10 < penalty < 1000 and 0 < gamma < 1

    assert all((trial.score == 2000) != in_range(**trial.settings) for trial in result.trials)
    _, *searched, _, (_, _, fresh) = asked
    expected = [(Normal(), 4800)] * sum(trial.score != 2000 for trial in simplex)
    expected += [(scaled_on, 2700)] * sum(trial.score != 2000 for trial in golden)
    assert [(each.get("source", source), rounds) for each, rounds, _ in searched] == expected
    assert fresh not in {seed for *_, seed in searched}
    assert result.score < 30


def test_the_papers_method_for_q_learning_has_no_scale_to_search():
    result = tune(QLearning, TASK, method="paper", rounds=32, episodes=60, target=60)
    assert {trial.stage for trial in result.trials} == {"Nelder-Mead"}
    assert result.trials[1].settings == {
        "penalty": 999, "gamma": 0.5, "learning_rate": 0.01, "epsilon": 0.01
    }  # fmt: skip
    assert all(trial.score <= 60 for trial in result.trials[:5])  # r_penalty's bound is not 1
    assert result.agent_kwargs["rule"] == "paper"
    assert result.defaults["penalty"] == 773.8


def test_an_error_in_a_trial_keeps_its_cause():
    def make():
        return gym.wrappers.TransformReward(gym.make(BANDIT), lambda reward: math.nan)

    with pytest.raises(ValueError, match=r"(?i)nan"):
        tune(QLearning, make, rounds=2, episodes=3, trials=5)
