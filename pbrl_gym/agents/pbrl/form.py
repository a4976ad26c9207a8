"""What a form of PBRL is: one way to learn thresholds."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Generic, Literal, TypeVar

import numpy as np

from pbrl_gym.agents.base.settings import SignalSettings
from pbrl_gym.agents.published import Failure
from pbrl_gym.engine import Rule
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content

M = TypeVar("M")
Approximator = Literal["table", "tiles", "network"]


@dataclass(frozen=True, kw_only=True)
class PBRLSettings(SignalSettings):
    """Settings of `PBRL`. Under `rule="paper"` the defaults are the source's row of table 1(a).

    Attributes:
        rule: "td", ours, or "paper", equations (1) and (2) of Urushibara et al.
        approximator: Under "td", what holds the values: "table", "tiles" or "network". The default
            follows from the spaces, and is "tiles" if there are `bins` or `bounds`.
        gamma: The discount. Under "td", 0.99, or 0.996 with tiles.
        learning_rate: Under "td", a fixed step size. By default it falls as training goes on.
        threads: With a network, the threads that BLAS may use. Default 1.
        delta_th: Under "paper", ΔTH: a success's move of the threshold, in levels.
        penalty: Under "paper", A₀: a failure's move of the threshold, in levels.
        failure: Under "paper", what a failure is: "terminated" or "negative_reward".
    """

    rule: Literal["td", "paper"] = "td"
    approximator: Approximator | None = None
    gamma: float | None = None
    learning_rate: float | None = None
    threads: int | None = None
    delta_th: float | None = None
    penalty: float | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class Form(ABC, Generic[M]):
    """A rule with its kind of memory, for these complete settings and spaces."""

    rule: ClassVar[Rule]
    settings: PBRLSettings
    layout: Layout
    actions: Actions

    @classmethod
    def complete(cls, settings: PBRLSettings, layout: Layout) -> PBRLSettings:
        """The settings with this form's defaults. It refuses what it cannot use."""
        return settings

    @abstractmethod
    def make_memory(self, states: int, lanes: int, slots: int) -> M:
        """An untrained memory."""

    @abstractmethod
    def thresholds(self, memory: M, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Every node's threshold, for observations with these states and values: (n, nodes)."""

    @abstractmethod
    def odds(self, memory: M, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The probability of each of the rule's choices there."""

    @abstractmethod
    def table(self, memory: M) -> np.ndarray:
        """The thresholds of every state. Raises `AttributeError` if states are not discrete."""

    @abstractmethod
    def pack(self, memory: M) -> Content:
        """What a model file holds of the memory."""

    @abstractmethod
    def unpack(self, memory: M, saved: Content) -> None:
        """Check `pack`'s result, and fill an empty memory with it, or the one that it came from."""
