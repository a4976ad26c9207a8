"""What both of `tune`'s methods need: an agent, an environment, and a way to try settings."""

from dataclasses import dataclass
from typing import NamedTuple

from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.rounds.run import run_rounds
from pbrl_gym.experiments.tuning.result import Trial


@dataclass(frozen=True, eq=False)
class Problem:
    """An agent with the keywords that stay fixed, on an environment."""

    agent: type[Agent]
    keywords: Keywords
    make_env: EnvFactory
    episodes: int
    target: float | None

    def model(self, settings: Keywords, seed: int = 0) -> Agent:
        """An untrained agent with these settings."""
        return self.agent(self.make_env(), seed=seed, **self.keywords | settings)

    def refusal(self, settings: Keywords) -> Exception | None:
        """Why the agent refuses these settings, or None if it takes them."""
        with self.make_env() as env:
            try:
                self.agent(env, seed=0, **self.keywords | settings)
            except (ValueError, TypeError) as error:
                return ValueError(error) if isinstance(error, ValueError) else TypeError(error)
        return None

    def run(self, settings: Keywords, rounds: int, seed: int, n_jobs: int | None) -> RoundsResult:
        """Many rounds with these settings."""
        return run_rounds(
            self.agent,
            self.make_env,
            agent_kwargs=self.keywords | settings,
            rounds=rounds,
            episodes=self.episodes,
            seed=seed,
            n_jobs=n_jobs,
            target=self.target,
        )


class SearchOutcome(NamedTuple):
    """A method's answer: the settings to change (none, to keep the defaults), and its trials."""

    changes: Keywords
    trials: list[Trial]
