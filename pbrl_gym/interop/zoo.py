"""The tuned settings of RL Baselines3 Zoo 2.9.2 for classic control, Box2D and MuJoCo tasks.

The values are from the Zoo's `hyperparams/*.yml` (Antonin Raffin and contributors, MIT licence,
github.com/DLR-RM/rl-baselines3-zoo). The Zoo has none for the toy-text tasks.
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


def _sac_sde(log_std_init: float, net_arch: list[int]) -> Keywords:
    policy = {"log_std_init": log_std_init, "net_arch": net_arch, "use_expln": True}
    return {"use_sde": True, "policy_kwargs": policy}


def _ppo_mujoco(n_timesteps: float = 1e6, **settings: object) -> Keywords:
    return _tuned(n_timesteps, **{"normalize": True, "n_steps": 512, "batch_size": 32} | settings)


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
_SAC_DEEP = {"learning_starts": 10_000, "policy_kwargs": {"net_arch": [400, 300]}}
_TD3_NOISE = {"learning_starts": 10_000, "noise_type": "normal", "noise_std": 0.1}
_TD3_SHORT = {"gamma": 0.98, "buffer_size": 200_000, **_TD3_NOISE}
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
    ("SAC", "Pendulum-v1"): _tuned(2e4, learning_rate=1e-3),
    ("SAC", "MountainCarContinuous-v0"): _tuned(
        5e4, buffer_size=50_000, batch_size=512, ent_coef=0.1, train_freq=32, gradient_steps=32,
        gamma=0.9999, tau=0.01, learning_starts=0, **_sac_sde(-3.67, [64, 64]),
    ),
    ("SAC", "LunarLanderContinuous-v3"): _tuned(
        5e5, learning_rate=Linear(7.3e-4), tau=0.01, **_SAC_DEEP
    ),
    ("SAC", "BipedalWalker-v3"): _tuned(
        5e5, learning_rate=7.3e-4, buffer_size=300_000, gamma=0.98, tau=0.02, train_freq=64,
        gradient_steps=64, learning_starts=10_000, **_sac_sde(-3, [400, 300]),
    ),
    ("SAC", "BipedalWalkerHardcore-v3"): _tuned(
        1e7, learning_rate=Linear(7.3e-4), ent_coef=0.005, tau=0.01, **_SAC_DEEP
    ),
    ("TD3", "Pendulum-v1"): _tuned(2e4, **_TD3_SHORT),
    ("TD3", "MountainCarContinuous-v0"): _tuned(
        3e5, noise_type="ornstein-uhlenbeck", noise_std=0.5
    ),
    ("TD3", "LunarLanderContinuous-v3"): _tuned(3e5, **_TD3_SHORT),
    ("TD3", "BipedalWalker-v3"): _tuned(1e6, **_TD3_SHORT),
    ("TD3", "BipedalWalkerHardcore-v3"): _tuned(1e7, learning_rate=Linear(7e-4), **_TD3_NOISE),
}

_PPO_WIDE: Keywords = {
    "policy_kwargs": {
        "log_std_init": -2, "ortho_init": False, "activation_fn": "ReLU", "net_arch": [256, 256]
    }
}
_BODIES = {"HalfCheetah": 1e6, "Ant": 1e6, "Hopper": 1e6, "Walker2d": 1e6, "Humanoid": 2e6}
_MUJOCO: dict[tuple[str, str], Keywords] = {
    **{("A2C", body): _tuned(steps, normalize=True) for body, steps in _BODIES.items()},
    **{("SAC", body): _tuned(steps, learning_starts=10_000) for body, steps in _BODIES.items()},
    **{("TD3", body): _tuned(steps, **_TD3_NOISE) for body, steps in _BODIES.items()},
    ("A2C", "Swimmer"): _tuned(1e6, normalize=True, gamma=0.9999),
    ("SAC", "Swimmer"): _tuned(1e6, learning_starts=10_000, gamma=0.999),
    ("TD3", "Swimmer"): _tuned(1e6, gamma=0.9999, **_TD3_NOISE),
    ("PPO", "Ant"): _tuned(1e6, normalize=True),
    ("PPO", "Swimmer"): _ppo_mujoco(
        n_envs=4, n_steps=1024, batch_size=256, gamma=0.9999, learning_rate=6e-4, gae_lambda=0.98
    ),
    ("PPO", "HalfCheetah"): _ppo_mujoco(
        batch_size=64, gamma=0.98, learning_rate=2.0633e-5, ent_coef=0.000401762, clip_range=0.1,
        n_epochs=20, gae_lambda=0.92, max_grad_norm=0.8, vf_coef=0.58096, **_PPO_WIDE,
    ),
    ("PPO", "Hopper"): _ppo_mujoco(
        gamma=0.999, learning_rate=9.80828e-5, ent_coef=0.00229519, n_epochs=5, gae_lambda=0.99,
        max_grad_norm=0.7, vf_coef=0.835671, **_PPO_WIDE,
    ),
    ("PPO", "Walker2d"): _ppo_mujoco(
        learning_rate=5.05041e-5, ent_coef=0.000585045, clip_range=0.1, n_epochs=20,
        max_grad_norm=1, vf_coef=0.871923,
    ),
    ("PPO", "Humanoid"): _ppo_mujoco(
        1e7, batch_size=256, gamma=0.95, learning_rate=3.56987e-5, ent_coef=0.00238306,
        clip_range=0.3, n_epochs=5, gae_lambda=0.9, max_grad_norm=2, vf_coef=0.431892, **_PPO_WIDE,
    ),
    ("PPO", "HumanoidStandup"): _ppo_mujoco(
        1e7, learning_rate=2.55673e-5, ent_coef=3.62109e-6, clip_range=0.3, n_epochs=20,
        gae_lambda=0.9, max_grad_norm=0.7, vf_coef=0.430793, **_PPO_WIDE,
    ),
    ("PPO", "InvertedDoublePendulum"): _ppo_mujoco(
        batch_size=512, n_steps=128, gamma=0.98, learning_rate=0.000155454, ent_coef=1.05057e-6,
        clip_range=0.4, gae_lambda=0.8, vf_coef=0.695929,
    ),
    ("PPO", "InvertedPendulum"): _ppo_mujoco(
        batch_size=64, n_steps=32, gamma=0.999, learning_rate=0.000222425, ent_coef=1.37976e-7,
        clip_range=0.4, n_epochs=5, gae_lambda=0.9, max_grad_norm=0.3, vf_coef=0.19816,
    ),
    ("PPO", "Reacher"): _ppo_mujoco(
        gamma=0.9, learning_rate=0.000104019, ent_coef=7.52585e-8, clip_range=0.3, n_epochs=5,
        gae_lambda=1.0, max_grad_norm=0.9, vf_coef=0.950368,
    ),
}
# fmt: on

# The Zoo names each MuJoCo task at v2 or v4. Its settings are used for the versions that run today.
CONTINUOUS |= {
    (algorithm, f"{body}-{version}"): settings
    for (algorithm, body), settings in _MUJOCO.items()
    for version in ("v4", "v5")
}
