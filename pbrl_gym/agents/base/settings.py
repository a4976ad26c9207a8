"""An agent's hyperparameters, as a frozen dataclass."""

import dataclasses
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Self

import numpy as np

from pbrl_gym.aliases import Keywords
from pbrl_gym.sources import Source
from pbrl_gym.spaces.grid import Bins, Bounds

_NETWORK_ARGUMENTS = frozenset(
    """policy policy_kwargs batch_size n_steps n_epochs gae_lambda clip_range clip_range_vf ent_coef
    vf_coef max_grad_norm target_kl use_sde sde_sample_freq normalize_advantage rms_prop_eps
    use_rms_prop buffer_size learning_starts tau train_freq gradient_steps target_update_interval
    exploration_fraction exploration_initial_eps exploration_final_eps optimize_memory_usage
    replay_buffer_class replay_buffer_kwargs rollout_buffer_class rollout_buffer_kwargs""".split()  # noqa: SIM905
)


def _plain(value: object) -> object:
    """Arrays and lists as nested tuples of Python numbers."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return tuple(map(_plain, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What every agent takes. In a subclass, None stands for a default that `configure` fills in.

    Attributes:
        bins: Bins for each `Box` dimension: one number, or one for each.
        bounds: One `(low, high)` for each `Box` dimension, in place of an estimate.
        action_bins: Even levels for each `Box` dimension of the action, both ends included: one
            number, or one for each. The default is 5, or 3 above two dimensions; 31 for a network.
        masked: Whether to train on legal actions only, as the environment's mask gives them.
    """

    bins: Bins | None = None
    bounds: Bounds | None = None
    action_bins: Bins | None = None
    masked: bool = False

    @classmethod
    def from_keywords(cls, agent: str, keywords: Keywords) -> Self:
        """Settings from a user's keywords, refusing unknown ones by name."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in keywords.keys() - known:
            if name in _NETWORK_ARGUMENTS:
                cause = "it belongs to Stable-Baselines3's networks, so remove it"
            elif close := get_close_matches(name, known, 1):
                cause = f"did you mean {close[0]!r}?"
            else:
                cause = f"its settings are {', '.join(known)}"
            raise TypeError(f"{agent} has no setting {name!r}: {cause}")
        given: Keywords = {name: _plain(value) for name, value in keywords.items()}
        return cls(**given)

    def as_dict(self) -> Keywords:
        """Each setting by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def with_defaults(self, **defaults: object) -> Self:
        """These settings, with `defaults` wherever they are None."""
        missing: Keywords = {
            name: value for name, value in defaults.items() if getattr(self, name) is None
        }
        return dataclasses.replace(self, **missing)

    def numbers(self, *names: str) -> list[float]:
        """These settings as the floats that kernels take, with 0 for None."""
        return [float(getattr(self, name) or 0) for name in names]

    def refuse(self, *names: str, under: str) -> None:
        """Refuse settings that would have no effect `under` this rule or backend."""
        for name in names:
            if getattr(self, name) is not None:
                raise ValueError(f"{name} has no effect under {under}: remove it")


@dataclass(frozen=True, kw_only=True)
class SignalSettings(Settings):
    """The settings of an agent that decides by comparing a signal with a threshold.

    Attributes:
        source: The signal: by default the environment's entropy channel, or else `LaserChaos()`.
    """

    source: Source | None = None

    @property
    def signal(self) -> Source:
        """The source, once an agent has filled in its default."""
        assert self.source is not None
        return self.source
