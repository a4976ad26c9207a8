"""One agent's training on one seed, as a record of its scorings."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pbrl_gym.aliases import Keywords


class Scoring(NamedTuple):
    """The greedy policy's score at one point of training."""

    steps: int
    cpu_seconds: float
    """Spent on building and training the agent so far."""
    score: float
    """The mean return."""
    standard_error: float
    capped: int
    """The episodes that were cut at the protocol's cap."""
    confirmation: float | None
    """The mean return on a second set of episodes, played when the first passes."""
    regret: float | None
    """On a bandit, the regret of training so far."""


@dataclass
class Run:
    """What one agent did on one seed.

    Attributes:
        agent: The agent's label.
        seed: The seed of the agent and of its training environment.
        settings: The agent's settings.
        engine: "compiled" or "python".
        scorings: In order.
        solved: The first scoring that reached the threshold and was confirmed, or None.
        startup_seconds: CPU time of imports, compilation and the laser bank in this run's process.
        error: What ended the run early, if it failed.
        zoo_steps: The budget that the Zoo's settings were tuned for, if the run has them.
        clock: "cpu", or "wall" where the system's CPU clock is too coarse.
        rollout: The steps that an on-policy algorithm collects for each update.
    """

    agent: str
    seed: int
    settings: Keywords = field(default_factory=dict)
    engine: str = "python"
    scorings: list[Scoring] = field(default_factory=list)
    solved: Scoring | None = None
    startup_seconds: float = 0.0
    error: str | None = None
    zoo_steps: int | None = None
    clock: str = "cpu"
    rollout: int | None = None

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Run":
        """The run that `dataclasses.asdict` and JSON turned into `content`."""
        scorings = [Scoring(*each) for each in content["scorings"]]
        solved = content["solved"] and Scoring(*content["solved"])
        return replace(cls(**content), scorings=scorings, solved=solved)
