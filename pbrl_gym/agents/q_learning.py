"""Tabular Q-learning with ε-greedy actions: ours, and the PBRL paper's baseline."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.base.settings import Settings
from pbrl_gym.agents.epsilon_greedy import epsilon_greedy_odds
from pbrl_gym.agents.published import LANES, Failure, has_failed, with_paper_task
from pbrl_gym.engine import Rule, Step, Turn, best, best_value, kernel, random_action, uniform
from pbrl_gym.engine.choices import first_best
from pbrl_gym.engine.reward_range import GAIN_REACH
from pbrl_gym.envs.paper import TARGET

_TABLE_1B = {"penalty": 773.8, "gamma": 0.8494, "learning_rate": 0.2265, "epsilon": 0.4653}


@dataclass(frozen=True, kw_only=True)
class QSettings(Settings):
    """Settings of `QLearning`. Under `rule="paper"` the defaults are the paper's table 1(b).

    Attributes:
        rule: "standard", ours, or "paper", the appendix of Urushibara et al.
        gamma: The discount. Default 0.99.
        learning_rate: The step size α. By default it falls with each pair's visits.
        epsilon: The chance of a random action. Default 0.1. Under "paper", ε₀ in ε₀/(episodes + 1).
        penalty: Under "paper", r_penalty.
        failure: Under "paper", what a failure is: "terminated" or "negative_reward".
    """

    rule: Literal["standard", "paper"] = "standard"
    gamma: float | None = None
    learning_rate: float | None = None
    epsilon: float | None = None
    penalty: float | None = None
    failure: Failure | None = None


class Standard(NamedTuple):
    q: np.ndarray
    visits: np.ndarray
    gamma: float
    learning_rate: float
    epsilon: float


class Paper(NamedTuple):
    q: np.ndarray
    episodes: np.ndarray
    gamma: float
    learning_rate: float
    epsilon: float
    penalty: float
    by_reward: bool


@kernel
def _values(m: Standard | Paper, turn: Turn, state: int, out: np.ndarray) -> None:
    for action in range(m.q.shape[2]):
        out[action] = m.q[turn.lane, state, action]


@kernel
def _choose(m: Standard, turn: Turn, state: int) -> int:
    if uniform(turn) < m.epsilon:
        return random_action(turn, m.q.shape[2])
    return best(turn, m.q[turn.lane, state])


@kernel
def _update(m: Standard, turn: Turn, step: Step) -> None:
    """Watkins's update. A timeout is no end of the task, so it still looks ahead."""
    pair = turn.lane, step.state, step.action
    ahead = 0.0 if step.terminated else m.gamma * best_value(turn, m.q[turn.lane, step.next_state])
    rate = m.learning_rate or max(0.01, 10 / (10 + m.visits[pair]))
    m.q[pair] += rate * (step.reward + ahead - m.q[pair])
    m.visits[pair] += 1


@kernel
def _choose_as_published(m: Paper, turn: Turn, state: int) -> int:
    """ε-greedy with ε = ε₀/(t + 1) after t episodes. Ties go to the first action."""
    row = m.q[turn.lane, state]
    chosen = first_best(turn, row, 0, len(row))
    if uniform(turn) * (m.episodes[turn.lane] + 1) < m.epsilon:
        return random_action(turn, len(row))
    return chosen


@kernel
def _update_as_published(m: Paper, turn: Turn, step: Step) -> None:
    """Equation (3), with the appendix's rewards: +1, or the penalty for failing before step 145."""
    reward = 1.0
    if has_failed(step, m.by_reward):
        reward = -m.penalty if step.t + 1 < TARGET else 0.0
    pair = turn.lane, step.state, step.action
    ahead = m.gamma * best_value(turn, m.q[turn.lane, step.next_state])
    m.q[pair] += m.learning_rate * (reward + ahead - m.q[pair])
    if step.terminated or step.truncated:
        m.episodes[turn.lane] += 1


_RULES = {
    "standard": Rule(_choose, _update, _values, lanes=8, gain_reach=GAIN_REACH),
    "paper": Rule(_choose_as_published, _update_as_published, _values, lanes=LANES),
}


class QLearning(Agent[QSettings]):
    """Tabular Q-learning. See `QSettings` for its keywords and `Agent` for the rest.

    Example:
        >>> model = QLearning("CliffWalking-v1", seed=0).learn(20_000)
        >>> model.q_table.shape
        (48, 4)
    """

    Settings = QSettings
    rule: str
    gamma: float
    learning_rate: float | None
    epsilon: float
    penalty: float | None
    failure: Failure | None

    def configure(self, settings: QSettings) -> QSettings:
        if checks.choice("rule", settings.rule, _RULES) == "paper":
            settings = with_paper_task(self.env, self.layout, settings).with_defaults(**_TABLE_1B)
            checks.number("penalty", settings.penalty, 0)
        else:
            settings.refuse("penalty", "failure", under='rule="standard"')
            settings = settings.with_defaults(gamma=0.99, epsilon=0.1)
        checks.number("gamma", settings.gamma, 0, 1)
        checks.number("epsilon", settings.epsilon, 0, 1)
        if settings.learning_rate is not None:
            checks.number("learning_rate", settings.learning_rate, 0, 1, strict=True)
        return settings

    def make_rule(self) -> Rule:
        return _RULES[self.settings.rule]

    def make_memory(self, lanes: int, slots: int) -> Standard | Paper:
        s = self.settings
        q = np.zeros((lanes, self.n_states, self.n_actions))
        gamma, rate, epsilon, penalty = s.numbers("gamma", "learning_rate", "epsilon", "penalty")
        if s.rule == "standard":
            return Standard(q, np.zeros(q.shape, np.float32), gamma, rate, epsilon)
        return Paper(
            q, np.zeros(lanes), gamma, rate, epsilon, penalty, s.failure == "negative_reward"
        )

    def restart_schedules(self) -> None:
        if self.settings.rule == "paper":
            self.memory.episodes[:] = 0

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        epsilon, published = self.epsilon, self.settings.rule == "paper"
        if published:
            epsilon /= self.memory.episodes[0] + 1
        return epsilon_greedy_odds(values, epsilon, ties_to_first=published)

    @property
    def q_table(self) -> np.ndarray:
        """The action values, (states, actions)."""
        return self.memory.q[0]

    @q_table.setter
    def q_table(self, values: ArrayLike) -> None:
        self.memory.q[0] = values
