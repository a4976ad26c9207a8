"""PBRL: a table of threshold bandits, each decided by a sample of a chaotic signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import pbrl_paper
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.published import with_paper_task
from pbrl_gym.agents.settings import SignalSettings
from pbrl_gym.engine import Rule
from pbrl_gym.sources.base import LEVELS


@dataclass(frozen=True, kw_only=True)
class PBRLSettings(SignalSettings):
    """Settings of `PBRL`. Under `rule="paper"` the defaults are the source's row of table 1(a).

    Attributes:
        rule: "td", ours, or "paper", equations (1) and (2) of Urushibara et al.
        gamma: The discount.
        delta_th: Under "paper", ΔTH: a success's move of the threshold, in levels.
        penalty: Under "paper", A₀: a failure's move of the threshold, in levels.
        failure: Under "paper", what a failure is: "terminated" or "negative_reward".
    """

    rule: str = "td"
    gamma: float | None = None
    delta_th: float | None = None
    penalty: float | None = None
    failure: str | None = None


class PBRL(Agent):
    """The parallel bandit architecture. See `PBRLSettings` for its keywords."""

    Settings = PBRLSettings

    def configure(self, settings: Any) -> Any:
        checks.choice("rule", settings.rule, ("paper",))
        if self.n_actions != 2:
            raise ValueError(
                f'rule="paper" needs two actions, not {self.n_actions}: use the default, rule="td"'
            )
        settings = with_paper_task(self, settings)
        settings = settings.with_defaults(**pbrl_paper.TABLE_1A[settings.source.family])
        checks.number("delta_th", settings.delta_th, 0)
        checks.number("penalty", settings.penalty, 0)
        checks.number("gamma", settings.gamma, 0, 1)
        return settings

    def make_rule(self) -> Rule:
        return pbrl_paper.RULE

    def make_memory(self, lanes: int, slots: int) -> Any:
        return pbrl_paper.make_memory(self.settings, self.n_states, lanes, slots)

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        above = (self.thresholds[states] < LEVELS) @ self.settings.source.distribution()
        return np.column_stack([above, 1 - above])

    @property
    def thresholds(self) -> np.ndarray:
        """The thresholds in levels, (states, actions - 1)."""
        return self.memory.thresholds[0, :, None]

    def thresholds_at(self, observation: Any) -> np.ndarray:
        """The thresholds for one observation, (actions - 1,), or for a batch, (n, actions - 1)."""
        _, states, _, batch = self.inspect(observation)
        found = np.where(states[:, None] < 0, 0, self.thresholds[states])
        return found if batch else found[0]
