"""Keeping one run's clock and step count, and scoring it when the protocol says."""

import math
from collections.abc import Callable
from functools import partial
from typing import SupportsFloat

from pbrl_gym.aliases import Env, Info, Member, Wrapper
from pbrl_gym.envs.bandits import Bandit
from pbrl_gym.experiments.comparing.clock import training_clock
from pbrl_gym.experiments.comparing.protocol import Protocol
from pbrl_gym.experiments.comparing.runs import Run, Scoring
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.experiments.interfaces import Predictor
from pbrl_gym.experiments.scoring.evaluation import Evaluator
from pbrl_gym.tasks.randomness import reseed_generators


class RunOver(BaseException):
    """Leaves a `learn` that has no other way to be stopped, past any `except Exception`."""


class RunMonitor:
    """Hands out a run's training environments, and fills in its `Run`."""

    def __init__(self, run: Run, protocol: Protocol, make: EnvFactory) -> None:
        self.run, self.protocol, self._make = run, protocol, make
        self.due = protocol.next_scoring(run, 0)
        """The step count at which to call `score` next."""
        self.over = False
        self.steps, self.regret = 0, 0.0
        """Totals over the environments that count their steps."""
        self.before_step: Callable[[], None] = lambda: None
        self._envs: list[Env] = []
        self._evaluator: Evaluator | None = None
        self._now, run.clock = training_clock()
        self._zero = self._now()

    def new_env(self, counted: bool = True) -> Env:
        """An environment to train on. If `counted`, it counts steps and regret but has no twin."""
        began = self._now()
        env = self._own_env(1 + len(self._envs))
        if counted or (self.protocol.bandit and not isinstance(env.unwrapped, Bandit)):
            env = _CountSteps(env, self._note, lambda: self.before_step())
            # For a class that takes no seed, or does not pass it on.
            env.reset(seed=self.run.seed + len(self._envs))
            env.action_space.seed(self.run.seed + len(self._envs))
        self._envs.append(env)
        self._zero += self._now() - began
        return env

    def _own_env(self, number: int) -> Env:
        env = self._make()
        reseed_generators(env, self.run.seed, number)
        return env

    def _note(self, info: Info) -> None:
        self.steps += 1
        if self.protocol.bandit:
            self.regret += float(info["regret"])

    def score(self, model: Predictor, steps: int) -> None:
        """Stop the clock and score `model`, which has taken `steps`."""
        began, protocol, run = self._now(), self.protocol, self.run
        self._evaluator = self._evaluator or Evaluator(partial(self._own_env, 0), protocol.cap)
        core, pull, regret = self._envs[0].unwrapped, None, self.regret
        if isinstance(core, Bandit):
            pull = max(core.start_pull, core.pulls - 1)
            regret = regret if isinstance(self._envs[0], _CountSteps) else core.total_regret
        # Every scoring has episodes of its own, and they are the same for every agent.
        seed = (run.seed << 32) + 2 * len(run.scorings)
        evaluate = partial(
            self._evaluator, model, protocol.episodes, pull=pull, trained_on=self._envs[0]
        )
        first, second = evaluate(seed), None
        needed = math.inf if protocol.threshold is None or run.solved else protocol.threshold
        if first.mean >= needed:
            second = evaluate(seed + 1).mean
        scoring = Scoring(
            steps=int(steps),
            cpu_seconds=began - self._zero,
            score=first.mean,
            standard_error=first.std / math.sqrt(max(1, protocol.episodes - 1)),
            capped=first.capped,
            confirmation=second,
            regret=regret if protocol.bandit else None,
        )
        run.scorings.append(scoring)
        if second is not None and second >= needed:
            run.solved = scoring
        self.due = protocol.next_scoring(run, steps)
        self.over = protocol.is_over(run, steps)
        self._zero += self._now() - began

    def score_if_due(self, model: Predictor, steps: int) -> None:
        """Call this just before a step. It raises `RunOver` in place of one that is not allowed."""
        if steps >= self.due and not self.over:
            self.score(model, steps)
        if self.over:
            raise RunOver

    def finish(self, model: Predictor, steps: int) -> None:
        """Score a model whose training has ended by itself before the run was over."""
        if not (self.over or (self.run.scorings and self.run.scorings[-1].steps == steps)):
            self.score(model, steps)

    def close(self) -> None:
        """Close every environment."""
        for each in filter(None, [*self._envs, self._evaluator]):
            each.close()


class _CountSteps(Wrapper):
    def __init__(self, env: Env, note: Callable[[Info], None], before: Callable[[], None]) -> None:
        super().__init__(env)
        # Plain functions, so that the steps on an agent's deep copy of this count too.
        self._note, self._before = lambda info: note(info), before

    def step(self, action: Member) -> tuple[Member, SupportsFloat, bool, bool, Info]:
        self._before()
        outcome = self.env.step(action)
        self._note(outcome[4])
        return outcome
