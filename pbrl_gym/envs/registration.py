"""Environment ids."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import WrapperSpec

from pbrl_gym.aliases import Keywords
from pbrl_gym.envs import bandits, paper


def register_bandit(id: str, **settings: Any) -> None:
    """Register a bandit of your own, for `gym.make(id)`. Bad settings are refused at once.

    Args:
        id: A Gymnasium id, such as "MyBandit-v0".
        **settings: `means=` (a list, or a table with a row for each context), `probs=` or
            `schedule=`, with the other keywords of the environment that takes it.
    """
    kind: type[bandits.Bandit]
    if "schedule" in settings:
        kind = bandits.SwitchingBandit
    elif "probs" in settings:
        kind = bandits.BernoulliBandit
    elif "means" in settings:
        table = bandits.numbers("means", settings["means"]).ndim == 2
        kind = bandits.ContextualBandit if table else bandits.GaussianBandit
    else:
        raise TypeError("register_bandit needs means=, probs= or schedule=")
    checked = kind(**settings)
    # Plain copies: the caller may change its lists later, and a model file records these as JSON.
    tables = checked.table.tolist()
    if "schedule" in settings:
        starts = 0, *checked.switches
        settings["schedule"] = [[at, table[0]] for at, table in zip(starts, tables, strict=True)]
    else:
        rows = tables[0] if kind is bandits.ContextualBandit else tables[0][0]
        settings["probs" if "probs" in settings else "means"] = rows
    try:
        _register(id, kind, settings)
    except (gym.error.Error, TypeError) as error:
        raise ValueError(f'cannot register {id!r}, an id such as "MyBandit-v0": {error}') from error


def _register(id: str, kind: type[bandits.Bandit], settings: Keywords) -> None:
    gym.register(id, entry_point=f"{bandits.__name__}:{kind.__name__}", kwargs=settings)


for _kind in bandits.KINDS:
    _register(f"pbrl_gym/{_kind.__name__}-v0", _kind, {})

gym.register(
    paper.ID,
    entry_point="gymnasium.envs.classic_control.cartpole:CartPoleEnv",
    max_episode_steps=paper.STEPS,
    reward_threshold=paper.TARGET,
    additional_wrappers=(
        WrapperSpec(
            "DiscretizeObservation",
            "pbrl_gym.wrappers.discretize:DiscretizeObservation",
            {"bins": paper.BINS, "bounds": paper.BOUNDS, "edges": None},
        ),
    ),
)
