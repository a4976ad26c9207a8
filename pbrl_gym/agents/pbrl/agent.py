"""PBRL: a table of threshold bandits, each decided by a sample of a chaotic signal."""

import dataclasses
from functools import cached_property
from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.pbrl import paper
from pbrl_gym.agents.pbrl.approximators import default_approximator
from pbrl_gym.agents.pbrl.form import Approximator, Form, PBRLSettings
from pbrl_gym.agents.pbrl.network.form import NetworkForm
from pbrl_gym.agents.pbrl.table.form import TableForm
from pbrl_gym.agents.pbrl.tiles.form import TileForm
from pbrl_gym.agents.published import Failure, with_paper_task
from pbrl_gym.aliases import Member
from pbrl_gym.engine import Rule
from pbrl_gym.engine.learner import Memory
from pbrl_gym.sources import Source
from pbrl_gym.spaces.actions import FINE_BINS, Actions
from pbrl_gym.storage.model_file import Content

_FORMS: dict[str, type[Form[Any]]] = {
    "table": TableForm,
    "tiles": TileForm,
    "network": NetworkForm,
}


class PBRL(Agent[PBRLSettings]):
    """The parallel bandit architecture. See `PBRLSettings` for its keywords, `Agent` for the rest.

    Example:
        >>> model = PBRL("CliffWalking-v1", seed=0).learn(2_000)
        >>> model.thresholds.shape
        (48, 3)
    """

    Settings = PBRLSettings
    source: Source
    rule: str
    approximator: Approximator | None
    gamma: float
    learning_rate: float | None
    delta_th: float | None
    penalty: float | None
    failure: Failure | None
    threads: int | None

    def make_actions(self, settings: PBRLSettings) -> Actions:
        actions = super().make_actions(settings)
        if settings.rule == "paper" or self._approximator(settings, actions) != "network":
            return actions
        fine = Actions(self.action_space, settings.action_bins, FINE_BINS)
        return actions if 0 < self.layout.channel < fine.width else fine

    def _approximator(self, settings: PBRLSettings, actions: Actions) -> Approximator:
        if settings.approximator is None:
            return default_approximator(settings, self.layout, actions)
        checks.choice("approximator", settings.approximator, _FORMS)
        return settings.approximator

    def configure(self, settings: PBRLSettings) -> PBRLSettings:
        if checks.choice("rule", settings.rule, ("td", "paper")) == "paper":
            settings = self._configure_paper(settings)
        else:
            settings = self._configure_td(settings)
        checks.number("gamma", settings.gamma, 0, 1)
        return settings

    def _configure_paper(self, settings: PBRLSettings) -> PBRLSettings:
        settings.refuse("approximator", "learning_rate", "threads", under='rule="paper"')
        if self.n_actions != 2:
            raise ValueError(
                f'rule="paper" needs two actions, not {self.n_actions}: use the default, rule="td"'
            )
        settings = with_paper_task(self.env, self.layout, settings)
        settings = settings.with_defaults(**paper.TABLE_1A[settings.signal.family])
        checks.number("delta_th", settings.delta_th, 0)
        checks.number("penalty", settings.penalty, 0)
        return settings

    def _configure_td(self, settings: PBRLSettings) -> PBRLSettings:
        settings.refuse("delta_th", "penalty", "failure", under='rule="td"')
        if settings.learning_rate is not None:
            checks.number("learning_rate", settings.learning_rate, 0, 1, strict=True)
        if self.layout.discrete.all():
            settings.refuse("bins", "bounds", under='rule="td" with no Box to discretize')
        name = self._approximator(settings, self.actions)
        return _FORMS[name].complete(settings.with_defaults(approximator=name), self.layout)

    @cached_property
    def _form(self) -> Form[Any]:
        name = self.settings.approximator
        kind = paper.PaperForm if name is None else _FORMS[name]
        return kind(self.settings, self.layout, self.actions)

    def make_rule(self) -> Rule:
        return dataclasses.replace(self._form.rule, threads=self.settings.threads)

    def make_memory(self, lanes: int, slots: int) -> Memory:
        return self._form.make_memory(self.n_states, lanes, slots)

    def pack(self) -> Content:
        return self._form.pack(self.memory)

    def unpack(self, saved: Content) -> None:
        self._form.unpack(self.memory, saved)

    def _try_unpacking(self, packed: Content) -> None:
        self._form.unpack(self.memory, packed)  # in place, it changes nothing and copies little

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return self._form.odds(self.memory, states, values)

    @property
    def thresholds(self) -> np.ndarray:
        """The thresholds in levels, (states, actions - 1), where states are discrete."""
        return self._form.table(self.memory)

    def thresholds_at(self, observation: Member) -> np.ndarray:
        """The thresholds for one observation, (nodes,), or for a batch, (n, nodes).

        A tree over n actions has n - 1 nodes: the root, then each depth from the left.
        """
        _, states, values, batch = self.inspect(observation)
        found = self._form.thresholds(self.memory, states, values)
        return found if batch else found[0]
