"""Average many independent learning rounds, as papers in this field do."""

import math

import numpy as np

from pbrl_gym import checks
from pbrl_gym.adapters.layers import layers
from pbrl_gym.agents import Agent
from pbrl_gym.agents.base.trainer import Engine
from pbrl_gym.aliases import Keywords
from pbrl_gym.engine.tally import MEASURES
from pbrl_gym.envs import paper
from pbrl_gym.experiments.env_factory import EnvLike, env_factory
from pbrl_gym.experiments.output import versions
from pbrl_gym.experiments.rounds.packed_job import PackedJob
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.rounds.runner import Job, RoundSums, Runner, runner_for
from pbrl_gym.experiments.workers import spread
from pbrl_gym.sources.base import TRACES
from pbrl_gym.tasks.access import is_cartpole, name_of

MAX_ROUNDS, MAX_EPISODES = 100_000_000, 1_000_000
_FEWEST_TASKS, _MOST_TASKS, _STEPS_A_TASK = 16, 1024, 50_000_000


def run_rounds(
    agent: type[Agent],
    env: EnvLike,
    *,
    agent_kwargs: Keywords | None = None,
    env_kwargs: Keywords | None = None,
    rounds: int = 100,
    episodes: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
    target: float | None = None,
    engine: Engine = "auto",
    progress_bar: bool = False,
) -> RoundsResult:
    """Train `rounds` fresh agents for `episodes` each, and average them episode by episode.

    Args:
        agent: An `Agent` class, such as `PBRL`.
        env: An environment's id, a function that makes it, or an instance to copy.
        agent_kwargs: The agent's settings.
        env_kwargs: Keywords for the id or the function.
        rounds: Independent rounds.
        episodes: Episodes in each round; on a bandit, pulls.
        seed: The result depends on this, and never on `n_jobs`.
        n_jobs: Workers, as in joblib: -1 is every core, and None follows `parallel_config`.
        target: The mean successes that `fom` counts as learned; 145 on the paper's task.
        engine: As for an agent.
        progress_bar: Whether to show one.

    Example:
        >>> from pbrl_gym import PBRL
        >>> task, published = "pbrl_gym/PaperCartPole-v0", {"rule": "paper"}
        >>> result = run_rounds(PBRL, task, agent_kwargs=published, rounds=64, episodes=50)
        >>> result.mean_successes.shape
        (50,)
    """
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise TypeError(f"agent must be an Agent class, such as PBRL, not {agent!r:.60}")
    keywords = dict(agent_kwargs or {})
    if "seed" in keywords:
        raise ValueError("each round has a seed of its own: pass seed= to run_rounds itself")
    engine = keywords.pop("engine", engine)
    job = Job(
        agent,
        keywords,
        env_factory(env, env_kwargs),
        checks.count("rounds", rounds, 1, MAX_ROUNDS),
        checks.count("episodes", episodes, 1, MAX_EPISODES),
        checks.count("seed", seed),
        engine,
    )
    runner = runner_for(job)
    model = runner.model
    time_limit = getattr(model.env.spec, "max_episode_steps", None)
    if target is not None:
        target = checks.number("target", target)
    elif is_cartpole(model.env) and time_limit == paper.STEPS:
        target = paper.TARGET

    size = _rounds_a_task(runner)
    packed = PackedJob(job)
    tasks = [(packed, first, min(size, job.rounds - first)) for first in range(0, job.rounds, size)]
    groups = min(job.rounds, TRACES)
    totals = np.empty(job.rounds)
    batches = spread(_run_task, tasks, n_jobs, model.label if progress_bar else None)
    for (_, first, count), batch in zip(tasks, batches, strict=True):
        if first == 0:
            sums = np.zeros((*batch.sums.shape[:2], groups))
            variety = np.zeros((len(batch.variety), groups))
            arm_rewards = np.zeros(batch.arm_rewards.shape)
        for total, part in ((sums, batch.sums), (variety, batch.variety)):
            start = first % groups
            fits = min(part.shape[-1], groups - start)
            total[..., start : start + fits] += part[..., :fits]
            total[..., : part.shape[-1] - fits] += part[..., fits:]
        arm_rewards += batch.arm_rewards
        totals[first : first + count] = batch.totals

    sizes = (job.rounds - np.arange(groups) + TRACES - 1) // TRACES
    by_trace = {name: (sums[:, k] / sizes).T for k, name in enumerate(MEASURES[: sums.shape[1]])}
    if model.n_states:
        by_trace["variety"] = (variety / sizes).T
    total_steps, source = int(sums[:, 1].sum()), runner.source
    samples = total_steps * model.session.learner.width
    return RoundsResult(
        label=model.label,
        by_trace=by_trace,
        trace_rounds=sizes,
        round_returns=totals / job.episodes,
        arm_rewards=arm_rewards / job.rounds if arm_rewards.size else None,
        total_steps=total_steps,
        signal_passes=samples / source.bank_length if source else 0.0,
        target=target,
        settings={
            "agent": agent.__name__,
            **model.settings.as_dict(),
            "env": name_of(model.env),
            "env_kwargs": getattr(model.env.unwrapped.spec, "kwargs", {}) | (env_kwargs or {}),
            "max_episode_steps": time_limit,
            "wrappers": [type(layer).__name__ for layer in layers(model.env)][:-1],
            "rounds": job.rounds,
            "episodes": job.episodes,
            "seed": job.seed,
            "engine": model.engine,
        },
        versions=versions(),
    )


def _run_task(packed: PackedJob, first: int, count: int) -> RoundSums:
    return runner_for(packed.job).run(first, count)


def _rounds_a_task(runner: Runner) -> int:
    """The split is fixed by the job alone, so the sums are added in one order on any machine."""
    rounds, lanes = runner.job.rounds, runner.lanes
    steps = rounds * min(runner.most_steps, 1000 * runner.job.episodes)
    cost = 1 if lanes > 1 else 100
    tasks = min(max(_FEWEST_TASKS, steps * cost // _STEPS_A_TASK), _MOST_TASKS)
    return lanes * math.ceil(rounds / lanes / tasks)
