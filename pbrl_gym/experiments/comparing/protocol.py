"""The rules of a comparison, which are the same for every agent."""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from pbrl_gym import checks
from pbrl_gym.agents.task import name_of
from pbrl_gym.experiments.scoring.evaluation import MAX_EPISODES, episode_cap, private_randomness

THRESHOLDS = {
    "CartPole-v1": 475.0,
    "MountainCar-v0": -110.0,
    "Acrobot-v1": -100.0,
    "FrozenLake-v1": 0.70,
    "Taxi-v4": 7.5,  # its spec asks for 8, which is more than the best policy gives
    "CliffWalking-v1": -13.0,
    "LunarLander-v3": 200.0,
}
DEFAULT_SCORINGS = 50
MAX_SCORINGS = 100_000


@dataclass(frozen=True)
class Protocol:
    """How every run is trained and scored.

    Attributes:
        env: The environment's name.
        steps: The budget of environment steps for each run.
        eval_every: The steps between two scorings of the greedy policy.
        episodes: The episodes in each scoring.
        cap: The steps after which a scored episode is cut, if the environment has no time limit.
        threshold: The mean return that solves the task, or None.
        threshold_from: "user", "table" or "spec".
        stop_when_solved: Whether a run ends once it has solved the task.
        bandit: Whether an episode is one pull with `info["regret"]`, so that regret ranks agents.
    """

    env: str
    steps: int
    eval_every: int
    episodes: int
    cap: int | None
    threshold: float | None
    threshold_from: str | None
    stop_when_solved: bool
    bandit: bool

    def next_scoring(self, steps: int) -> int:
        """The step count at which the scoring after `steps` is due."""
        return min((steps // self.eval_every + 1) * self.eval_every, self.steps)


def make_protocol(
    env: gym.Env[Any, Any],
    steps: int,
    eval_every: int | None = None,
    episodes: int | None = None,
    threshold: float | None = None,
    max_steps: int | None = None,
    stop_when_solved: bool = False,
) -> Protocol:
    """The protocol for `env`, a spare copy that takes one step here, with defaults filled in."""
    steps = checks.count("steps", steps, 1, 2**53)
    if eval_every is None:
        eval_every = math.ceil(steps / DEFAULT_SCORINGS)
    eval_every = min(checks.count("eval_every", eval_every, 1), steps)
    checks.count("steps / eval_every", steps // eval_every, 1, MAX_SCORINGS)
    if episodes is None:
        toy_text = type(env.unwrapped).__module__.startswith("gymnasium.envs.toy_text")
        episodes = 1000 if toy_text else 100
    episodes = checks.count("episodes", episodes, 1, MAX_EPISODES)
    threshold, origin = _threshold(env, threshold)
    bandit = _is_bandit(env)
    if stop_when_solved and (bandit or threshold is None):
        cause = "regret is compared over the whole budget" if bandit else "there is no threshold"
        raise ValueError(f"runs cannot stop when solved here: {cause}")
    cap, stop = episode_cap(env, max_steps), bool(stop_when_solved)
    return Protocol(name_of(env), steps, eval_every, episodes, cap, threshold, origin, stop, bandit)


def _threshold(env: gym.Env[Any, Any], given: float | None) -> tuple[float | None, str | None]:
    if given is not None:
        return checks.number("threshold", given), "user"
    if (spec := env.unwrapped.spec) is None:
        return None, None
    kwargs = {name: value for name, value in spec.kwargs.items() if name != "render_mode"}
    if spec.id in THRESHOLDS and repr(kwargs) == repr(gym.spec(spec.id).kwargs):
        return THRESHOLDS[spec.id], "table"
    if spec.reward_threshold is None:
        return None, None
    return float(spec.reward_threshold), "spec"


def _is_bandit(env: gym.Env[Any, Any]) -> bool:
    with private_randomness(0):
        env.reset(seed=0)
        env.action_space.seed(0)
        _, _, terminated, truncated, info = env.step(env.action_space.sample())
    return bool(terminated or truncated) and "regret" in info
