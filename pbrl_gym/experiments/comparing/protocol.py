"""The rules of a comparison, which are the same for every agent."""

import math
from dataclasses import dataclass

import gymnasium as gym

from pbrl_gym import checks
from pbrl_gym.aliases import Env
from pbrl_gym.experiments.comparing.runs import Run, Scoring
from pbrl_gym.experiments.scoring.evaluation import MAX_EPISODES, episode_cap
from pbrl_gym.tasks.access import name_of
from pbrl_gym.tasks.randomness import private_randomness

THRESHOLDS = {
    "CartPole-v1": 475.0,
    "MountainCar-v0": -110.0,
    "Acrobot-v1": -100.0,
    "FrozenLake-v1": 0.70,
    "Taxi-v4": 7.5,  # its spec asks for 8, which is more than the best policy gives
    "Taxi-v3": 7.5,  # its name in Gymnasium 1.2
    "CliffWalking-v1": -13.0,
    "LunarLander-v3": 200.0,
    "Pendulum-v1": -200.0,  # its spec has none
}
DEFAULT_STEPS = 50_000
DEFAULT_SCORINGS = 50
MAX_SCORINGS = 100_000
_LATE_SPACING = 20  # past the common budget, scorings are a twentieth of the steps apart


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
        zoo_budget: Whether an unsolved run with the Zoo's settings goes on to the Zoo's budget.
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
    zoo_budget: bool = False

    def budget(self, run: Run) -> int:
        """The steps that `run` may take while it has not solved the task."""
        return max(self.steps, run.zoo_steps or 0) if self.zoo_budget else self.steps

    def next_scoring(self, run: Run, steps: int) -> int:
        """The step count at which the scoring after `steps` is due."""
        if steps < self.steps:
            return min((steps // self.eval_every + 1) * self.eval_every, self.steps)
        return min(steps + max(self.eval_every, steps // _LATE_SPACING), self.budget(run))

    def is_over(self, run: Run, steps: int) -> bool:
        """Whether `run` ends after its scoring at `steps`."""
        if run.solved is None:
            return steps >= self.budget(run)
        return self.stop_when_solved or steps >= self.steps

    def final_scoring(self, run: Run) -> Scoring:
        """The scoring at the budget that all agents share, or the last of a shorter run."""
        return next((each for each in run.scorings if each.steps >= self.steps), run.scorings[-1])


def make_protocol(
    env: Env,
    steps: int | None = None,
    eval_every: int | None = None,
    episodes: int | None = None,
    threshold: float | None = None,
    max_steps: int | None = None,
    stop_when_solved: bool = False,
    zoo_budget: bool | None = None,
) -> Protocol:
    """The protocol for `env`, a spare copy that takes one step here, with defaults filled in."""
    if zoo_budget is None:
        zoo_budget = steps is None
    steps = checks.count("steps", DEFAULT_STEPS if steps is None else steps, 1, 2**53)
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
    return Protocol(
        env=name_of(env),
        steps=steps,
        eval_every=eval_every,
        episodes=episodes,
        cap=episode_cap(env, max_steps),
        threshold=threshold,
        threshold_from=origin,
        stop_when_solved=bool(stop_when_solved),
        bandit=bandit,
        zoo_budget=bool(zoo_budget) and threshold is not None,
    )


def _threshold(env: Env, given: float | None) -> tuple[float | None, str | None]:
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


def _is_bandit(env: Env) -> bool:
    with private_randomness(0):
        env.reset(seed=0)
        env.action_space.seed(0)
        _, _, terminated, truncated, info = env.step(env.action_space.sample())
    return bool(terminated or truncated) and "regret" in info
