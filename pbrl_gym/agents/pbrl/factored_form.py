"""What the forms with tiles and with a network have in common: a tree for each part."""

import math
from abc import abstractmethod
from typing import ClassVar, Protocol, TypeVar

import numpy as np

from pbrl_gym.agents.pbrl.choice import Chooser
from pbrl_gym.agents.pbrl.form import Form
from pbrl_gym.agents.pbrl.replay import Replay
from pbrl_gym.agents.thresholds import schedule, tree


class _Memory(Chooser, Replay, Protocol): ...


M = TypeVar("M", bound=_Memory)


class FactoredForm(Form[M]):
    """A form whose thresholds follow from each level's value, and one temperature."""

    most_lead: ClassVar[float] = math.inf
    """No level is preferred to another by more log-odds than this."""

    @abstractmethod
    def inverse_temperature(self, memory: M) -> float:
        """The log-odds that a unit of value is worth."""

    def _leads(self, memory: M, values: np.ndarray) -> np.ndarray:
        tops = np.maximum.reduceat(values, self.actions.firsts, axis=1)
        leads = (tops.repeat(self.actions.levels, axis=1) - values) * self.inverse_temperature(
            memory
        )
        return tree.leads_of(memory.nodes, -np.minimum(leads, self.most_lead))

    def thresholds(self, memory: M, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        steps, leads = memory.span["steps"], self._leads(memory, values)
        numbers = schedule.next_numbers(memory.repeats, states, steps, steps)
        return tree.thresholds(memory.quantiles, memory.nodes, leads, states, numbers)

    def odds(self, memory: M, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        leads = self._leads(memory, values)
        return tree.odds(memory.quantiles, memory.nodes, leads, self.actions.total)

    def table(self, memory: M) -> np.ndarray:
        raise AttributeError(
            f'approximator="{self.settings.approximator}" has no table of thresholds: use '
            "thresholds_at(observation)"
        )
