"""What the two tabular rules of the PBRL paper share: its grid, and its idea of failure."""

from typing import Literal, TypeVar, get_args

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base.settings import Settings
from pbrl_gym.engine import Step, kernel
from pbrl_gym.envs import paper
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.tasks.access import EnvOrVector, is_cartpole

Failure = Literal["terminated", "negative_reward"]
S = TypeVar("S", bound=Settings)
LANES = 32


@kernel
def has_failed(step: Step, by_reward: bool) -> bool:
    """Whether the step is a failure. Reaching the time limit is none."""
    return step.reward < 0 if by_reward else step.terminated


def with_paper_task(env: "EnvOrVector | None", layout: Layout, settings: S) -> S:
    """`settings` with the paper's grid and failure on a CartPole; elsewhere, they must say."""
    cartpole = is_cartpole(env)
    if cartpole:
        settings = settings.with_defaults(failure="terminated")
    if (failure := settings.as_dict()["failure"]) is None:
        raise ValueError(
            'rule="paper" learns only to avoid failure, as on CartPole. Say what a failure is '
            'here with failure="terminated" or failure="negative_reward", or use the default rule'
        )
    checks.choice("failure", failure, get_args(Failure))
    boxes = ~layout.discrete
    if cartpole and boxes.sum() == len(paper.BOUNDS):
        return settings.with_defaults(bins=paper.BINS, bounds=paper.BOUNDS)
    declared = np.column_stack([layout.low, layout.high])[boxes]
    if not layout.whole.all() and np.isfinite(declared).all() and (np.diff(declared) > 0).all():
        return settings.with_defaults(bins=paper.BINS, bounds=tuple(map(tuple, declared.tolist())))
    return settings
