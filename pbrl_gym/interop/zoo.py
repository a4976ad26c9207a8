"""The tuned settings of RL Baselines3 Zoo 2.9.2 for Gymnasium's classic control and Box2D tasks.

The values are from the Zoo's `hyperparams/{ppo,a2c,dqn}.yml` (Antonin Raffin and contributors,
MIT licence, github.com/DLR-RM/rl-baselines3-zoo). The Zoo has none for the toy-text tasks.
"""

from typing import NamedTuple

from pbrl_gym.aliases import Keywords

VERSION = "2.9.2"


class Linear(NamedTuple):
    """A value that falls from `start` to zero over the Zoo's `n_timesteps`."""

    start: float


def _tuned(n_timesteps: float, **settings: object) -> Keywords:
    return {"n_timesteps": int(n_timesteps), **settings}


def _sde(log_std_init: float) -> Keywords:
    return {"use_sde": True, "policy_kwargs": {"log_std_init": log_std_init, "ortho_init": False}}


# Settings that equal SB3's defaults are left out.
# fmt: off
_PPO_LANDER = _tuned(
    1e6, n_envs=16, n_steps=1024, gae_lambda=0.98, gamma=0.999, n_epochs=4, ent_coef=0.01
)
_A2C_CONTINUOUS = {"normalize": True, "n_steps": 8, "gae_lambda": 0.9, "vf_coef": 0.4, **_sde(-2)}
_WIDE = {"policy_kwargs": {"net_arch": [256, 256]}}
_DQN_LANDER = _tuned(
    1e5, learning_rate=6.3e-4, batch_size=128, buffer_size=50_000, learning_starts=0,
    target_update_interval=250, gradient_steps=-1, exploration_fraction=0.12,
    exploration_final_eps=0.1, **_WIDE,
)
DISCRETE: dict[tuple[str, str], Keywords] = {
    ("PPO", "CartPole-v1"): _tuned(
        1e5, n_envs=8, n_steps=32, batch_size=256, gae_lambda=0.8, gamma=0.98, n_epochs=20,
        learning_rate=Linear(1e-3), clip_range=Linear(0.2),
    ),
    ("PPO", "MountainCar-v0"): _tuned(
        1e6, normalize=True, n_envs=16, n_steps=16, gae_lambda=0.98, n_epochs=4
    ),
    ("PPO", "Acrobot-v1"): _tuned(
        1e6, normalize=True, n_envs=16, n_steps=256, gae_lambda=0.94, n_epochs=4
    ),
    ("PPO", "LunarLander-v3"): _PPO_LANDER,
    ("A2C", "CartPole-v1"): _tuned(5e5, n_envs=8),
    ("A2C", "MountainCar-v0"): _tuned(1e6, normalize=True, n_envs=16),
    ("A2C", "Acrobot-v1"): _tuned(5e5, normalize=True, n_envs=16),
    ("A2C", "LunarLander-v3"): _tuned(
        2e5, n_envs=8, gamma=0.995, learning_rate=Linear(8.3e-4), ent_coef=1e-5
    ),
    ("DQN", "CartPole-v1"): _tuned(
        5e4, learning_rate=2.3e-3, batch_size=64, buffer_size=100_000, learning_starts=1000,
        target_update_interval=10, train_freq=256, gradient_steps=128, exploration_fraction=0.16,
        exploration_final_eps=0.04, **_WIDE,
    ),
    ("DQN", "MountainCar-v0"): _tuned(
        1.2e5, learning_rate=4e-3, batch_size=128, buffer_size=10_000, learning_starts=1000,
        gamma=0.98, target_update_interval=600, train_freq=16, gradient_steps=8,
        exploration_fraction=0.2, exploration_final_eps=0.07, **_WIDE,
    ),
    ("DQN", "Acrobot-v1"): _DQN_LANDER,
    ("DQN", "LunarLander-v3"): _DQN_LANDER,
}
CONTINUOUS: dict[tuple[str, str], Keywords] = {
    ("PPO", "Pendulum-v1"): _tuned(
        1e5, n_envs=4, n_steps=1024, gamma=0.9, learning_rate=1e-3, use_sde=True, sde_sample_freq=4
    ),
    ("PPO", "MountainCarContinuous-v0"): _tuned(
        2e4, normalize=True, batch_size=256, n_steps=8, gamma=0.9999, learning_rate=7.77e-5,
        ent_coef=0.00429, clip_range=0.1, gae_lambda=0.9, max_grad_norm=5, vf_coef=0.19,
        **_sde(-3.29),
    ),
    ("PPO", "LunarLanderContinuous-v3"): _PPO_LANDER,
    ("PPO", "BipedalWalker-v3"): _tuned(
        5e6, normalize=True, n_envs=32, gamma=0.999, clip_range=0.18
    ),
    ("PPO", "BipedalWalkerHardcore-v3"): _tuned(
        1e8, normalize=True, n_envs=16, ent_coef=0.001, learning_rate=Linear(2.5e-4),
        clip_range=Linear(0.2),
    ),
    ("A2C", "Pendulum-v1"): _tuned(
        1e6, n_envs=8, gamma=0.9, learning_rate=Linear(7e-4), **_A2C_CONTINUOUS
    ),
    ("A2C", "MountainCarContinuous-v0"): _tuned(
        1e5, normalize=True, n_envs=4, n_steps=100, sde_sample_freq=16, **_sde(0.0)
    ),
    ("A2C", "LunarLanderContinuous-v3"): _tuned(
        5e6, n_envs=4, learning_rate=Linear(7e-4), **_A2C_CONTINUOUS
    ),
    ("A2C", "BipedalWalker-v3"): _tuned(
        5e6, n_envs=16, learning_rate=Linear(9.6e-4), **_A2C_CONTINUOUS
    ),
    ("A2C", "BipedalWalkerHardcore-v3"): _tuned(
        2e8, n_envs=32, ent_coef=0.001, learning_rate=Linear(8e-4), **_A2C_CONTINUOUS
    ),
}
# fmt: on
