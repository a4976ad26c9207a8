"""Find good settings for an agent on an environment, and score them honestly."""

import dataclasses
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Literal, get_args

import gymnasium as gym
import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Env, Keywords
from pbrl_gym.experiments.env_factory import EnvFactory, EnvLike, env_factory
from pbrl_gym.experiments.output import versions
from pbrl_gym.experiments.resuming.journal import Checkpoint, journal_in
from pbrl_gym.experiments.rounds.fom_band import fom_band
from pbrl_gym.experiments.rounds.result import RoundsResult
from pbrl_gym.experiments.rounds.run import MAX_EPISODES, MAX_ROUNDS
from pbrl_gym.experiments.scoring.evaluation import episode_cap
from pbrl_gym.experiments.tuning import paper, search
from pbrl_gym.experiments.tuning.problem import Problem
from pbrl_gym.experiments.tuning.result import TuningResult
from pbrl_gym.experiments.tuning.space import Space, default_space, given_space
from pbrl_gym.files import PathLike
from pbrl_gym.tasks.access import name_of

Method = Literal["search", "paper"]
METHODS = get_args(Method)
PILOT_STEPS = 50_000
MAX_TRIALS = 100_000
_TRIALS_A_SETTING = 20


def tune(
    agent: type[Agent],
    env: EnvLike,
    *,
    method: Method = "search",
    space: Mapping[str, object] | None = None,
    agent_kwargs: Keywords | None = None,
    env_kwargs: Keywords | None = None,
    rounds: int | None = None,
    episodes: int | None = None,
    trials: int | None = None,
    target: float | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    progress_bar: bool = False,
    checkpoint: PathLike | Checkpoint | None = None,
) -> TuningResult:
    """Search an agent's settings, and score what is found beside the defaults on fresh seeds.

    Args:
        agent: An `Agent` class.
        env: An environment's id, a function that makes it, or an instance to copy.
        method: "search" maximises the mean return over all episodes of training, and keeps the
            defaults unless something is clearly better. "paper" is the PBRL paper's procedure,
            which minimises the figure of merit of `rule="paper"`.
        space: For each setting to search, `(low, high)`, `(low, high, scale)` or a list of
            choices. The default is a range around each real-valued setting not in `agent_kwargs`.
        agent_kwargs: Settings that stay as given or, if in `space`, that the search must beat.
        env_kwargs: Keywords for the id or the function.
        rounds: Rounds in each trial: 32, or 8 in the Python loop; under "paper", table S1's.
        episodes: Episodes in each round: as many as the defaults finish in 50,000 steps; under
            "paper", 1,000.
        trials: The most settings to try: 20 for each axis of the space, and 20 more.
        target: Under "paper", the mean successes that count as learned, outside the paper's task.
        seed: The result depends on this, and never on `n_jobs`.
        n_jobs: Workers, as in joblib.
        progress_bar: Whether to show one.
        checkpoint: A folder in which to keep each finished trial, so that the same call carries
            on after a stop. They are removed when it returns.

    Example:
        >>> from pbrl_gym import QLearning
        >>> result = tune(QLearning, "CliffWalking-v1", episodes=100, rounds=8)
        >>> result.score > result.default_score
        True
    """
    from tqdm.auto import tqdm

    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise TypeError(f"agent must be an Agent class, such as PBRL, not {agent!r:.60}")
    published = checks.choice("method", method, METHODS) == "paper"
    unused = {"space": space, "trials": trials} if published else {"target": target}
    for name, value in unused.items():
        if value is not None:
            raise ValueError(f"{name} has no effect under method={method!r}: remove it")
    if rounds is not None:
        rounds = checks.count("rounds", rounds, 1, MAX_ROUNDS // search.MORE_ROUNDS)
    if episodes is not None:
        episodes = checks.count("episodes", episodes, 1, MAX_EPISODES)
    words = np.random.SeedSequence(checks.count("seed", seed)).generate_state(3).tolist()
    seeds = dict(zip(("search", "run_off", "score"), words, strict=True))
    keywords = _keywords(agent, agent_kwargs, published)
    make_env = env_factory(env, env_kwargs)
    problem = Problem(agent, keywords, make_env, episodes or paper.EPISODES, target)
    if cap := _cap(problem):
        problem = dataclasses.replace(problem, make_env=partial(_with_limit, make_env, cap))
    model = problem.model({}, seeds["search"])
    current = model.settings.as_dict()

    inputs = (
        (tune, published, agent, keywords, space),
        (env, env_kwargs, model.env.unwrapped.spec, cap),
        (rounds, episodes, trials, target, seed),
    )
    with ExitStack() as stack:
        stack.enter_context(model.env)
        journal = stack.enter_context(journal_in(checkpoint, inputs, (RoundsResult,)))
        bar = tqdm(desc=f"Tuning {model.label}", unit="trial", disable=not progress_bar)
        stack.enter_context(bar)
        if published:
            axes: Mapping[str, object] = paper.ranges_of(agent)
            scored_rounds = rounds or paper.SIMPLEX_ROUNDS
            target = problem.run({}, 1, 0, 1).target
            if target is None:
                raise ValueError(
                    "outside the paper's task, the figure of merit needs target=: the mean "
                    "successful steps that count as learned"
                )
            found = paper.search(
                problem,
                model,
                rounds=rounds,
                seed=seeds["search"],
                n_jobs=n_jobs,
                bar=bar,
                journal=journal,
            )
        else:
            axes = _space(problem, space, current)
            budget = _TRIALS_A_SETTING * (len(axes) + 1) if trials is None else trials
            budget = checks.count("trials", budget, search.FEWEST_TRIALS, MAX_TRIALS)
            rounds = rounds or (32 if model.engine == "compiled" else 8)
            scored_rounds = rounds * search.MORE_ROUNDS
            # Kept, so that all trials are of one length even if the environment is not repeatable.
            episodes = episodes or journal.once("pilot", lambda: max(1, len(_pilot(model))))
            problem = dataclasses.replace(problem, episodes=episodes)
            found = search.search(
                problem,
                axes,
                {name: current.get(name) for name in axes},
                rounds=rounds,
                budget=budget,
                seeds=(seeds["search"], seeds["run_off"]),
                n_jobs=n_jobs,
                bar=bar,
                journal=journal,
            )

        def score(settings: Keywords) -> tuple[float, float]:
            return _score(problem.run(settings, scored_rounds, seeds["score"], n_jobs), published)

        before = journal.once(("score", {}), partial(score, {}))
        after = before
        if found.changes:
            after = journal.once(("score", found.changes), partial(score, found.changes))

    defaults = {name: current.get(name) for name in axes}
    run: dict[str, object] = {"method": method, "agent": agent.__name__, "env": name_of(model.env)}
    run |= {"env_kwargs": env_kwargs or {}, "space": axes, "rounds": rounds}
    run |= {"scored_rounds": scored_rounds, "episodes": problem.episodes, "episode_cap": cap}
    return TuningResult(
        model.label,
        "figure of merit" if published else "mean return",
        defaults | found.changes,
        defaults,
        keywords | found.changes,
        *after,
        *before,
        found.trials,
        run | {"target": target, "seed": seed, "seeds": seeds},
        versions("scipy"),
    )


def _keywords(agent: type[Agent], given: Keywords | None, published: bool) -> Keywords:
    keywords = dict(given or {})
    if "seed" in keywords:
        raise ValueError("each round has a seed of its own: pass seed= to tune itself")
    if published:
        if fixed := sorted(keywords.keys() & paper.ranges_of(agent)):
            raise ValueError(f'method="paper" tunes {fixed[0]}, so it cannot be given: remove it')
        if keywords.setdefault("rule", "paper") != "paper":
            raise ValueError('method="paper" tunes only rule="paper": use the default method')
    return keywords


def _cap(problem: Problem) -> int | None:
    """A time limit if there is none, since under some trial's settings an episode may never end.

    It is well past the usual episode, in case the environment keeps time by itself.
    """
    model = problem.model({})
    with model.env:
        if (cap := episode_cap(model.env, None)) is None:
            return None
        lengths = _pilot(model)
    return max(cap, 4 * int(np.median(lengths))) if len(lengths) else cap


def _with_limit(make_env: EnvFactory, cap: int) -> Env:
    return gym.wrappers.TimeLimit(make_env(), cap)


def _space(problem: Problem, space: Mapping[str, object] | None, current: Keywords) -> Space:
    if space is not None:
        return given_space(space, current, problem.refusal)
    free = {name: value for name, value in current.items() if name not in problem.keywords}
    if not (axes := default_space(free, problem.refusal)):
        raise ValueError(
            f"{problem.agent.__name__} has no real-valued setting left to tune: say what to "
            "search, as in space={'name': (low, high)}"
        )
    return axes


def _pilot(model: Agent) -> np.ndarray:
    """The lengths of the episodes that the defaults finish in a usual training run."""
    return model.learn(PILOT_STEPS, log_interval=None).history.lengths


def _score(result: RoundsResult, published: bool) -> tuple[float, float]:
    if published:
        band = fom_band(result, 1)
        return band.value, (band.high - band.low) / 2 if len(result.trace_rounds) > 1 else np.nan
    mean, error = result.estimate(search.mean_returns(result))
    return float(mean), float(error)
