"""PBRL: a table of threshold bandits, each decided by a sample of a chaotic signal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import pbrl_paper, pbrl_table, pbrl_tiles, threshold_tree
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.published import with_paper_task
from pbrl_gym.agents.settings import SignalSettings
from pbrl_gym.engine import Rule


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
    learning_rate: float | None = None
    delta_th: float | None = None
    penalty: float | None = None
    failure: str | None = None


class PBRL(Agent):
    """The parallel bandit architecture. See `PBRLSettings` for its keywords."""

    Settings = PBRLSettings

    def configure(self, settings: Any) -> Any:
        if checks.choice("rule", settings.rule, ("td", "paper")) == "td":
            settings.refuse("delta_th", "penalty", "failure", under='rule="td"')
            self._tiled = not self.layout.discrete.all()
            settings = settings.with_defaults(
                gamma=(pbrl_tiles if self._tiled else pbrl_table).GAMMA
            )
            checks.number("gamma", settings.gamma, 0, 1)
            return settings
        self._tiled = False
        settings.refuse("learning_rate", under='rule="paper"')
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
        if self.settings.rule == "paper":
            return pbrl_paper.RULE
        return pbrl_tiles.RULE if self._tiled else pbrl_table.RULE

    def make_memory(self, lanes: int, slots: int) -> Any:
        if self.settings.rule == "paper":
            return pbrl_paper.make_memory(self.settings, self.n_states, lanes, slots)
        if self._tiled:
            return pbrl_tiles.make_memory(self.settings, self.layout, self.n_actions, lanes, slots)
        return pbrl_table.make_memory(self.settings, self.n_states, self.n_actions, lanes, slots)

    def pack(self) -> dict[str, Any]:
        arrays = super().pack().items()
        return {name: each.view(np.uint8) if each.dtype.names else each for name, each in arrays}

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return threshold_tree.odds(self.settings.source, self._thresholds(states, values))

    def _thresholds(self, states: np.ndarray, values: Any = None) -> np.ndarray:
        memory = self.memory
        if self.settings.rule == "paper":
            return np.where(states < 0, 0, memory.thresholds[0, states])[:, None]
        if self._tiled:
            return threshold_tree.thresholds(memory.ladder, pbrl_tiles.preferences(memory, values))
        return threshold_tree.thresholds(memory.ladder, pbrl_table.preferences(memory, states))

    @property
    def thresholds(self) -> np.ndarray:
        """The thresholds in levels, (states, actions - 1), where states are discrete."""
        if self.settings.rule == "paper":
            return self.memory.thresholds[0, :, None]
        if self._tiled:
            raise AttributeError("continuous observations have no table: use thresholds_at(obs)")
        return self._thresholds(np.arange(self.n_states))

    def thresholds_at(self, observation: Any) -> np.ndarray:
        """The thresholds for one observation, (actions - 1,), or for a batch, (n, actions - 1)."""
        _, states, values, batch = self.inspect(observation)
        found = self._thresholds(states, values)
        return found if batch else found[0]
