"""PBRL: a table of threshold bandits, each decided by a sample of a chaotic signal."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import pbrl_paper, pbrl_table, pbrl_tiles, threshold_tree, tile_memory, tiles
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.published import with_paper_task
from pbrl_gym.agents.settings import SignalSettings
from pbrl_gym.engine import Rule
from pbrl_gym.sources.base import level_shares

_FEW_STATES = 4096  # an integer `Box` with more values than this is learned faster with tiles


@dataclass(frozen=True, kw_only=True)
class PBRLSettings(SignalSettings):
    """Settings of `PBRL`. Under `rule="paper"` the defaults are the source's row of table 1(a).

    Attributes:
        rule: "td", ours, or "paper", equations (1) and (2) of Urushibara et al.
        gamma: The discount. Under "td", 0.99 where states are discrete and otherwise 0.996.
        learning_rate: Under "td", the step size. By default it falls with visits.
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
    """The parallel bandit architecture. See `PBRLSettings` for its keywords, `Agent` for the rest.

    Example:
        >>> model = PBRL("CliffWalking-v1", seed=0).learn(2_000)
        >>> model.thresholds.shape
        (48, 3)
    """

    Settings = PBRLSettings

    def configure(self, settings: Any) -> Any:
        if checks.choice("rule", settings.rule, ("td", "paper")) == "paper":
            settings = self._configure_paper(settings)
        else:
            settings = self._configure_td(settings)
        checks.number("gamma", settings.gamma, 0, 1)
        return settings

    def _configure_paper(self, settings: Any) -> Any:
        settings.refuse("learning_rate", under='rule="paper"')
        if self.n_actions != 2:
            raise ValueError(
                f'rule="paper" needs two actions, not {self.n_actions}: use the default, rule="td"'
            )
        settings = with_paper_task(self, settings)
        settings = settings.with_defaults(**pbrl_paper.TABLE_1A[settings.source.family])
        checks.number("delta_th", settings.delta_th, 0)
        checks.number("penalty", settings.penalty, 0)
        return settings

    def _configure_td(self, settings: Any) -> Any:
        settings.refuse("delta_th", "penalty", "failure", under='rule="td"')
        if settings.learning_rate is not None:
            checks.number("learning_rate", settings.learning_rate, 0, 1, strict=True)
        layout = self.layout
        if layout.discrete.all():
            settings.refuse("bins", "bounds", under='rule="td" with no Box to discretize')
            return settings.with_defaults(gamma=pbrl_table.GAMMA)
        values = (layout.high - layout.low + 1)[~layout.discrete]
        countable = layout.whole.all() and math.prod(values.tolist()) <= _FEW_STATES
        if countable and settings.bins is None and settings.bounds is None:
            return settings.with_defaults(gamma=pbrl_table.GAMMA)
        return settings.with_defaults(gamma=pbrl_tiles.GAMMA, bins=tiles.default_bins(layout.dims))

    @property
    def _form(self) -> Any:
        """The module that holds this model's rule."""
        if self.settings.rule == "paper":
            return pbrl_paper
        return pbrl_table if self.settings.bins is None else pbrl_tiles

    def make_rule(self) -> Rule:
        return self._form.RULE

    def make_memory(self, lanes: int, slots: int) -> Any:
        if self._form is pbrl_paper:
            return pbrl_paper.make_memory(self.settings, self.n_states, lanes, slots)
        if self._form is pbrl_tiles:
            return tile_memory.make_memory(self.settings, self.layout, self.n_actions, lanes, slots)
        return pbrl_table.make_memory(self.settings, self.n_states, self.n_actions, lanes, slots)

    def pack(self) -> dict[str, Any]:
        if self._form is pbrl_paper:
            return super().pack()
        return (tile_memory if self._form is pbrl_tiles else pbrl_table).pack(self.memory)

    def unpack(self, saved: dict[str, Any]) -> None:
        if self._form is pbrl_paper:
            super().unpack(saved)
        else:
            (tile_memory if self._form is pbrl_tiles else pbrl_table).unpack(self.memory, saved)

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        if self._form is pbrl_paper:
            shares = level_shares(self.settings.source)
            first = threshold_tree.odds_above(shares, self._thresholds(states, values))
            return np.hstack([first, 1 - first])
        return threshold_tree.odds(self.memory.ladder, self._leads(states, values))

    def _leads(self, states: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        return threshold_tree.leads_of(self._form.preferences(self.memory, states, values))

    def _thresholds(self, states: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        if self._form is pbrl_paper:
            return np.where(states < 0, 0, self.memory.thresholds[0, states])[:, None]
        leads = self._leads(states, values)
        numbers = self._form.next_numbers(self.memory, states)
        return threshold_tree.thresholds(self.memory.ladder, leads, states, numbers)

    @property
    def thresholds(self) -> np.ndarray:
        """The thresholds in levels, (states, actions - 1), where states are discrete."""
        if self._form is pbrl_paper:
            return self.memory.thresholds[0, :, None]
        if self._form is pbrl_tiles:
            raise AttributeError(
                "continuous observations have no table: use thresholds_at(observation)"
            )
        return self._thresholds(np.arange(self.n_states), None)

    def thresholds_at(self, observation: Any) -> np.ndarray:
        """The thresholds for one observation, (actions - 1,), or for a batch, (n, actions - 1).

        They are the nodes of the tree over the actions: the root, then each level from the left.
        """
        _, states, values, batch = self.inspect(observation)
        found = self._thresholds(states, values)
        return found if batch else found[0]
