"""Comparing agents, ours and others', under one protocol."""

from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from itertools import islice

from pbrl_gym import checks
from pbrl_gym.aliases import Keywords
from pbrl_gym.experiments.comparing.agent_specs import (
    AgentSpec,
    GivenAgents,
    agent_specs,
    default_names,
)
from pbrl_gym.experiments.comparing.protocol import Protocol, make_protocol
from pbrl_gym.experiments.comparing.runs import Run, Scoring
from pbrl_gym.experiments.comparing.standings import Comparison
from pbrl_gym.experiments.comparing.trial import PackedAgent, failure, trial
from pbrl_gym.experiments.env_factory import EnvFactory, EnvLike, env_factory
from pbrl_gym.experiments.resuming.journal import Checkpoint, Journal, journal_in
from pbrl_gym.experiments.scoring.evaluation import FIRST_SEED
from pbrl_gym.experiments.workers import spread
from pbrl_gym.files import PathLike
from pbrl_gym.sources.base import Source, check_source

MAX_SEEDS = 10_000
_LAST_SEED = FIRST_SEED - 2**16  # a vector's environments take the seeds that follow


def compare(
    env: EnvLike,
    agents: GivenAgents | None = None,
    *,
    steps: int | None = None,
    seeds: int | Iterable[int] = 5,
    seed: int = 0,
    threshold: float | None = None,
    eval_every: int | None = None,
    episodes: int | None = None,
    max_steps: int | None = None,
    stop_when_solved: bool = False,
    zoo_budget: bool | None = None,
    source: Source | None = None,
    env_kwargs: Keywords | None = None,
    n_jobs: int | None = None,
    progress_bar: bool = False,
    checkpoint: PathLike | Checkpoint | None = None,
) -> Comparison:
    """Train each agent on each seed, scoring its greedy policy at regular intervals.

    An agent that fails is listed in the result's `failures`, and the others carry on.

    Args:
        env: An id (also `module:Id`), an environment to copy, or a function that makes one.
        agents: A list of names (pbrl, q, cvqnn, tow, ucb, thompson, ppo, dqn, a2c, sac, td3,
            `module:Class`), classes with `learn` and `predict`, or `(name or class, keywords)`
            pairs. The keys of a dict of those are added to the labels. The default is those of
            pbrl, q and Stable-Baselines3's that can act in `env`.
        steps: Each run's budget of environment steps. The default is 50,000.
        zoo_budget: Whether an algorithm with the Zoo's settings trains on past `steps`, until it
            solves the task or has had the Zoo's budget. By default it does unless `steps` is given.
        seeds: How many seeds, counted from `seed`, or a list of them.
        seed: The first seed.
        threshold: The mean return that solves the task, in place of our table's or the spec's.
        eval_every: Steps between scorings. The default is a fiftieth of `steps`.
        episodes: Episodes in a scoring. The default is 100, and 1,000 on toy-text tasks.
        max_steps: Cut scored episodes here. The default is 1,000 if `env` has no time limit.
        stop_when_solved: End each run once it has solved the task.
        source: The signal for the agents that read one.
        env_kwargs: Keywords for the id or the function.
        n_jobs: Worker processes, as in joblib.
        progress_bar: Whether to show one for each agent.
        checkpoint: A folder in which to keep each finished run, so that the same call carries
            on after a stop. They are removed when it returns.
    """
    chosen = _seeds(seeds, seed)
    make = env_factory(env, env_kwargs)
    with closing(make()) as spare:
        protocol = make_protocol(
            spare, steps, eval_every, episodes, threshold, max_steps, stop_when_solved, zoo_budget
        )
        env_spec = spare.unwrapped.spec
        named = default_names(spare.action_space) if agents is None else agents
    specs = agent_specs(named, source if source is None else check_source(source))
    list(spread(int, [], n_jobs))  # a bad n_jobs is the caller's error, not an agent's failure
    inputs = compare, env, env_kwargs, env_spec, specs, chosen, protocol
    with journal_in(checkpoint, inputs, (Run, Scoring)) as journal:
        batches = [
            _runs(spec, number, make, protocol, chosen, n_jobs, progress_bar, journal)
            for number, spec in enumerate(specs)
        ]
    runs: list[Run] = []
    seen: Counter[str] = Counter()
    for own in batches:
        # A run that failed before its model was built does not know the rule.
        label = max((run.agent for run in own), key=len)
        seen[label] += 1
        for run in own:
            run.agent = label if seen[label] == 1 else f"{label} #{seen[label]}"
        runs += own
    return Comparison(protocol, runs)


def _seeds(seeds: int | Iterable[int], first: int) -> list[int]:
    first = checks.count("seed", first)
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(first, first + checks.count("seeds", seeds, 1, MAX_SEEDS))
    elif first:
        raise ValueError("give either a list of seeds or the first seed, not both")
    listed = [checks.count("a seed", each, 0, _LAST_SEED) for each in islice(seeds, MAX_SEEDS + 1)]
    checks.count("the number of seeds", len(listed), 1, MAX_SEEDS)
    if len(set(listed)) < len(listed):
        raise ValueError("a seed is listed twice, and would count one run as two")
    return listed


def _runs(
    spec: AgentSpec,
    number: int,
    make: EnvFactory,
    protocol: Protocol,
    seeds: list[int],
    n_jobs: int | None,
    progress_bar: bool,
    journal: Journal,
) -> list[Run]:
    """One agent's runs. They are a batch of their own, as a worker that dies ends its batch."""
    runs, label = list[Run](), spec.label()
    tasks = [(PackedAgent((spec, make)), protocol, label, seed) for seed in seeds]
    results = spread(
        trial,
        tasks,
        n_jobs,
        spec.name if progress_bar else None,
        journal=journal,
        keys=[(number, seed) for seed in seeds],
        succeeded=lambda run: run.error is None,
    )
    try:
        for run in results:
            runs.append(run)
    except Exception as error:
        runs += [Run(label, seed, error=failure(error)) for seed in seeds[len(runs) :]]
    return runs
