"""The bandits and the paper's cart-pole, registered with Gymnasium on import."""

from pbrl_gym.envs.bandits import (
    Bandit,
    BernoulliBandit,
    ContextualBandit,
    GaussianBandit,
    SwitchingBandit,
)
from pbrl_gym.envs.registration import register_bandit

__all__ = [
    "Bandit",
    "BernoulliBandit",
    "ContextualBandit",
    "GaussianBandit",
    "SwitchingBandit",
    "register_bandit",
]
