import csv
import dataclasses
import json
import os
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from pbrl_gym import PBRL, QLearning
from pbrl_gym.experiments import compare
from pbrl_gym.experiments.comparing.protocol import make_protocol
from pbrl_gym.experiments.comparing.runs import Run
from pbrl_gym.experiments.scoring.evaluation import evaluate
from pbrl_gym.sources import Normal

SWITCHING = "pbrl_gym/SwitchingBandit-v0"


@pytest.fixture
def toys():
    """Classes made in a function, which reach workers by value as those of a script do."""

    class Lever(gym.Env):
        """One step, which pays the action."""

        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return 0, {}

        def step(self, action):
            return 0, float(action), True, False, {}

    class Late:
        """Pulls `arm` in training, and has the answer after `after` steps, in whole `rollout`s."""

        def __init__(self, env, seed, after=30, rollout=1, arm=0):
            self.env, self.seed, self.steps = env, seed, 0
            self.after, self.rollout, self.arm = after, rollout, arm

        def learn(self, steps, reset_num_timesteps=True):
            for _ in range(-(-steps // self.rollout) * self.rollout):
                self.env.reset()
                self.env.step(self.arm)
                self.steps += 1

        def predict(self, observation, deterministic=False):
            after = self.after[self.seed] if isinstance(self.after, list) else self.after
            return np.full(np.shape(observation), int(self.steps >= after)), None

    return Lever, Late


def small(env, agents, **keywords):
    terms = {"steps": 100, "eval_every": 10, "episodes": 5, "seeds": 1, "threshold": 1}
    return compare(env, agents, **terms | keywords)


def outcomes(result):
    return [(run.agent, [(s.steps, s.score) for s in run.scorings]) for run in result.runs]


@pytest.mark.parametrize("agent", [PBRL, QLearning])
def test_our_agents_stay_compiled_and_train_as_if_never_scored(agent):
    (run,) = compare("CartPole-v1", [agent], steps=2000, eval_every=300, seeds=[7]).runs
    assert (run.error, run.engine) == (None, "compiled")
    assert [each.steps for each in run.scorings] == [300, 600, 900, 1200, 1500, 1800, 2000]
    unbroken = agent("CartPole-v1", seed=7).learn(2000)
    assert run.agent == unbroken.label
    assert run.scorings[-1].score == evaluate(unbroken, "CartPole-v1", seed=(7 << 32) + 12).mean


def test_unsolved_seeds_count_as_over_budget(toys):
    lever, late = toys
    agents = {
        "few": (late, {"after": [10, 10, 999, 999, 999]}),
        "most": (late, {"after": [999, 11, 999, 50, 35]}),
    }
    result = small(lever, agents, seeds=5)
    most, few = result.standings
    assert most.agent.startswith("most: Late (after=")
    assert (most.solved, most.steps.value, most.steps.is_bound) == (3, 50, False)
    assert (few.solved, few.steps.value, few.steps.is_bound) == (2, 100, True)
    assert "50 (20 to >100)" in result.table()
    assert most.final_score.value == pytest.approx(2 / 3)


def test_a_pass_must_be_confirmed(toys):
    lever, late = toys

    class Fluke(late):
        episodes = 0

        def predict(self, observation, state=None, deterministic=False):
            self.episodes += np.shape(observation) == self.env.observation_space.shape
            return int((self.episodes + 4) // 5 in (1, 4, 5)), None

    (run,) = small(lever, [Fluke], stop_when_solved=True).runs
    assert [(s.score, s.confirmation) for s in run.scorings] == [(1, 0), (0, None), (1, 1)]
    assert run.solved.steps == 30


def test_the_steps_really_taken_count(toys):
    lever, late = toys

    class WarmsUp(late):
        def __init__(self, env, seed):
            super().__init__(env, seed, after=1)
            self.learn(45)

    rounded, warmed = small(lever, [(late, {"rollout": 25}), WarmsUp]).runs
    assert [each.steps for each in rounded.scorings] == [25, 50, 75, 100]
    assert (rounded.solved.steps, warmed.solved.steps) == (50, 46)


def test_a_learn_that_cannot_carry_on_is_called_once(toys):
    lever, late = toys

    class Forgets(late):
        def learn(self, steps, **ignored):
            self.steps = 0
            super().learn(steps)

    (whole,) = small(lever, [Forgets]).runs
    assert [each.steps for each in whole.scorings] == list(range(10, 101, 10))
    (stopped,) = small(lever, [Forgets], stop_when_solved=True).runs
    assert (whole.solved.steps, stopped.scorings[-1].steps, stopped.error) == (30, 30, None)


def test_the_clock_counts_building_and_learning_but_not_scoring_or_start_up(toys, monkeypatch):
    lever, late = toys
    clock = [0.0]
    monkeypatch.setattr(time, "process_time", lambda: clock[0])

    class Costly(late):
        compiled = False

        def __init__(self, env, seed):
            super().__init__(env, seed)
            clock[0] += 5

        def learn(self, steps, reset_num_timesteps=True):
            clock[0] += steps + (0 if Costly.compiled else 1000)
            Costly.compiled = True
            super().learn(steps)

        def predict(self, observation, deterministic=False):
            clock[0] += 10_000
            return super().predict(observation)

    (run,) = small(lever, [Costly]).runs
    assert [each.cpu_seconds for each in run.scorings] == list(range(15, 106, 10))
    assert 1000 < run.startup_seconds < 2000


def test_bandits_are_ranked_by_regret_in_training(toys):
    _, late = toys
    kwargs = {"schedule": [(0, [1.0, 0.0]), (60, [0.25, 0.5])]}
    agents = [(late, {"arm": 1, "after": 0}), (late, {"arm": 0, "after": 999})]
    result = small(SWITCHING, agents, env_kwargs=kwargs, threshold=None)
    found = [(each.regret.value, each.final_score.value) for each in result.standings]
    assert found == [(40 * 0.25, 0.25), (60 * 1.0, 0.5)]
    assert len(result.plot().axes) == 3


def test_regret_is_the_same_on_the_twin_and_on_a_users_bandit(toys):
    lever, _ = toys

    class Regretful(lever):
        def step(self, action):
            return *super().step(action)[:4], {"regret": 1.0 - action}

    for make in (partial(gym.make, "pbrl_gym/BernoulliBandit-v0", probs=[0, 1]), Regretful):
        (run,) = small(make, "q", steps=500, threshold=None).runs
        model = QLearning(make(), seed=0).learn(500)
        assert run.scorings[-1].regret == 500 - model.history.returns.sum() > 0


def test_one_agents_failure_loses_nothing_else(toys, tmp_path):
    lever, late = toys

    class Breaks(late):
        def learn(self, steps, reset_num_timesteps=True):
            if self.seed == 1 and self.steps == 20:
                raise RuntimeError("out of\nluck")
            super().learn(steps)

    result = small(lever, [Breaks, ("q", {"gama": 1}), late], seeds=3)
    assert [(each.solved, each.failed) for each in result.standings] == [(3, 0), (2, 1), (0, 3)]
    assert result.failures["Breaks"] == "RuntimeError: out of luck"
    assert "did you mean 'gamma'" in str(result)
    assert len(result.by_agent["Breaks"][1].scorings) == 2
    result.save(tmp_path)
    assert "FAILED on 1 of 3 seeds" in (tmp_path / "table.md").read_text()


def test_workers_know_the_callers_ids_and_survive_a_crash(toys, monkeypatch):
    lever, late = toys
    spec = gym.envs.registration.EnvSpec("OnlyHere-v0", lever, reward_threshold=1)
    monkeypatch.setitem(gym.registry, spec.id, spec)

    class Dies(late):
        def learn(self, steps, reset_num_timesteps=True):
            os._exit(1)

    terms = {"seeds": 2, "threshold": None}
    spread = small(spec.id, [late, Dies, "q"], n_jobs=2, **terms)
    assert list(spread.failures) == ["Dies"]
    survivors = [each for each in outcomes(spread) if each[0] != "Dies"]
    assert survivors == outcomes(small(spec.id, [late, "q"], **terms))
    assert spread.runs[0].solved.steps == 30


def test_labels_name_the_rule_and_keep_agents_apart():
    agents = ["q", "q", ("q", {"rule": "paper"}), ("pbrl", {"rule": "paper"})]
    agents.append(partial(QLearning, gamma=0.5))
    result = small("CartPole-v1", agents, source=Normal())
    assert list(result.by_agent) == [
        "QLearning (rule=standard)",
        "QLearning (rule=standard) #2",
        "QLearning (rule=paper)",
        f"PBRL (rule=paper, source={Normal()!r})",
        "QLearning (rule=standard) #3",
    ]
    assert {run.engine for run in result.runs} == {"compiled"}


def test_the_files_hold_the_raw_data_and_users_text_stays_text(toys, tmp_path):
    lever, late = toys
    result = small(lever, {"=A1 <b> $x^$ |": (late, {"after": [30, 999]})}, seeds=2)
    result.save(tmp_path)
    runs = list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))
    assert [(row["solved"], row["steps_to_solve"]) for row in runs] == [
        ("True", "30"),
        ("False", ""),
    ]
    assert runs[0]["agent"].startswith("'=A1")
    scorings = list(csv.DictReader((tmp_path / "scorings.csv").read_text().splitlines()))
    assert [float(row["score"]) for row in scorings] == [0] * 2 + [1] * 8 + [0] * 10
    assert r"\<b> $x^$ \|" in (tmp_path / "table.md").read_text()
    assert json.loads((tmp_path / "settings.json").read_text())["protocol"]["steps"] == 100
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    by_steps = result.plot().axes[0].lines[0]
    assert by_steps.get_ydata().tolist() == [0] * 2 + [0.5] * 8
    run = result.runs[0]
    assert Run.from_json(json.loads(json.dumps(dataclasses.asdict(run)))) == run


@pytest.mark.parametrize(
    ("name", "kwargs", "given", "expected"),
    [
        ("Taxi-v4", {}, None, (7.5, "table", 1000, None)),
        ("Taxi-v4", {}, 3, (3, "user", 1000, None)),
        ("FrozenLake-v1", {}, None, (0.7, "table", 1000, None)),
        ("FrozenLake8x8-v1", {}, None, (0.85, "spec", 1000, None)),
        ("CliffWalking-v1", {}, None, (-13, "table", 1000, 1000)),
        ("CliffWalking-v1", {"is_slippery": True}, None, (None, None, 1000, 1000)),
        ("Pendulum-v1", {}, None, (-200, "table", 100, None)),
    ],
)
def test_thresholds_episodes_and_caps(name, kwargs, given, expected):
    found = make_protocol(gym.make(name, **kwargs), 100, threshold=given)
    assert (found.threshold, found.threshold_from, found.episodes, found.cap) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"agents": "ddpg"}, "must be one of"),
        ({"agents": []}, "no agents"),
        ({"agents": [dict]}, "learn and a predict"),
        ({"agents": [3]}, "an agent must be"),
        ({"agents": "nowhere:Agent"}, "cannot load"),
        ({"agents": [("q", {"seed": 1})]}, "seed of its own"),
        ({"source": Normal()}, "reads a signal"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": range(10**12)}, "limit"),
        ({"seeds": [1, 1]}, "twice"),
        ({"seeds": [2**31]}, "limit"),
        ({"steps": 0}, "steps"),
        ({"steps": 10**9, "eval_every": 1}, "limit"),
        ({"threshold": float("nan")}, "threshold"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"env": "Blackjack-v1", "stop_when_solved": True}, "no threshold"),
        ({"env": SWITCHING, "stop_when_solved": True, "threshold": 1}, "regret"),
    ],
)
def test_bad_input_is_refused_before_any_training(keywords, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(**{"env": "CartPole-v1", "agents": "q"} | keywords)
