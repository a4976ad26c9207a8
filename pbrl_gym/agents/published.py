"""What the two tabular rules of the PBRL paper share: its grid, and its idea of failure."""

from typing import Any

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import task
from pbrl_gym.agents.base import Agent
from pbrl_gym.engine import Step, kernel
from pbrl_gym.envs import paper

FAILURES = ("terminated", "negative_reward")
LANES = 32


@kernel
def has_failed(step: Step, by_reward: bool) -> bool:
    """Whether the step is a failure. Reaching the time limit is none."""
    return step.reward < 0 if by_reward else step.terminated


def with_paper_task(agent: Agent, settings: Any) -> Any:
    """`settings` with the paper's grid and failure on a CartPole; elsewhere, they must say."""
    layout = agent.layout
    cartpole = task.is_cartpole(agent.env)
    if cartpole:
        settings = settings.with_defaults(failure="terminated")
    if settings.failure is None:
        raise ValueError(
            'rule="paper" learns only to avoid failure, as on CartPole. Say what a failure is '
            'here with failure="terminated" or failure="negative_reward", or use the default rule'
        )
    checks.choice("failure", settings.failure, FAILURES)
    boxes = ~layout.discrete
    if cartpole and boxes.sum() == len(paper.BOUNDS):
        return settings.with_defaults(bins=paper.BINS, bounds=paper.BOUNDS)
    declared = np.column_stack([layout.low, layout.high])[boxes]
    if not layout.whole.all() and np.isfinite(declared).all() and (np.diff(declared) > 0).all():
        return settings.with_defaults(bins=paper.BINS, bounds=tuple(map(tuple, declared.tolist())))
    return settings
