"""Running one agent on one seed, in whichever process joblib picks."""

import inspect
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TYPE_CHECKING, cast

import cloudpickle

from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Env
from pbrl_gym.experiments.comparing.agent_specs import AgentSpec
from pbrl_gym.experiments.comparing.clock import training_clock
from pbrl_gym.experiments.comparing.monitor import RunMonitor, RunOver
from pbrl_gym.experiments.comparing.protocol import Protocol
from pbrl_gym.experiments.comparing.runs import Run
from pbrl_gym.experiments.env_factory import EnvFactory
from pbrl_gym.experiments.interfaces import Trainable
from pbrl_gym.experiments.output import plain
from pbrl_gym.experiments.scoring.actor import accepts
from pbrl_gym.interop.sb3 import is_algorithm, is_algorithm_class
from pbrl_gym.tasks.access import name_of
from pbrl_gym.tasks.randomness import private_randomness

if TYPE_CHECKING:
    from pbrl_gym.interop.sb3 import BaseAlgorithm

_WARM_UP_STEPS = 100
# The CPU clock and the global generators belong to the process, and a Dask worker has threads.
_one_at_a_time = threading.Lock()


class PackedAgent:
    """An agent's spec and its environment factory, as the argument of a run.

    Another process gets them pickled, with the caller's import paths. The run unpacks them, so
    their imports are timed and a failure among those is this agent's alone.
    """

    def __init__(
        self, content: tuple[AgentSpec, EnvFactory] | bytes, paths: Sequence[str] = ()
    ) -> None:
        self._content, self._paths = content, paths

    def __reduce__(self) -> tuple[object, ...]:
        if isinstance(self._content, bytes):
            return PackedAgent, (self._content, self._paths)
        return PackedAgent, (
            cloudpickle.dumps(self._content),
            [os.path.abspath(p) for p in sys.path],
        )

    def unpack(self) -> tuple[AgentSpec, EnvFactory]:
        """The spec and the factory."""
        if not isinstance(self._content, bytes):
            return self._content
        sys.path.extend(path for path in self._paths if path not in sys.path)
        return cloudpickle.loads(self._content)


def trial(packed: PackedAgent, protocol: Protocol, label: str, seed: int) -> Run:
    """Train and score one seed. A failure is written into the result, not raised."""
    run = Run(label, seed)
    with _one_at_a_time:
        began = training_clock().now()
        try:
            _run(*packed.unpack(), protocol, run, began)
        except (Exception, SystemExit) as error:
            run.error = failure(error)
    return run


def failure(error: BaseException) -> str:
    """An error in one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())


def _run(spec: AgentSpec, make: EnvFactory, protocol: Protocol, run: Run, began: float) -> None:
    kind = spec.load()

    def start(stack: ExitStack, make: EnvFactory) -> RunMonitor:
        run.startup_seconds = training_clock().now() - began
        stack.enter_context(private_randomness(run.seed))
        return stack.enter_context(closing(RunMonitor(run, protocol, make)))

    def build(env: Env, seed: int) -> Trainable:
        return kind(env, **spec.keywords, **({"seed": seed} if accepts(kind, "seed") else {}))

    with ExitStack() as stack:
        stack.enter_context(private_randomness(run.seed + 1))
        if is_algorithm_class(kind):
            from pbrl_gym.interop import training

            stack.enter_context(training.one_thread())
            make = partial(training.adapted, make)
            algorithm = cast("type[BaseAlgorithm]", kind)
            env = stack.enter_context(make())
            settings, origin = training.plan(algorithm, spec.keywords, env, name_of(env))
            run.agent, run.settings = spec.label(origin), plain(settings)
            run.zoo_steps = settings["n_timesteps"] if origin == "Zoo" else None
            training.rehearse()
            monitor = start(stack, make)
            _train_sb3(
                *training.build(algorithm, settings, monitor.new_env, run.seed, protocol.steps),
                monitor,
            )
            return
        # A spare model meets the costs that come once: imports, compiling and the laser bank.
        spare = build(stack.enter_context(make()), run.seed + 1)
        ours = isinstance(spare, Agent)
        if is_algorithm(spare):
            from pbrl_gym.interop import training

            stack.enter_context(training.one_thread())
            training.rehearse()
        else:
            spare.learn(min(_WARM_UP_STEPS, protocol.steps))
        _describe(spec, spare, run)
        del spare
        monitor = start(stack, make)
        model = build(monitor.new_env(counted=not ours), run.seed)
        if is_algorithm(model):
            _train_sb3(model, protocol.steps, monitor)
        elif ours or "reset_num_timesteps" in inspect.signature(model.learn).parameters:
            # By name: a `learn` that takes **kwargs may ignore it, and start afresh every time.
            _train_in_stretches(model, monitor)
        else:
            _train_at_once(model, monitor)
        run.engine = model.engine if isinstance(model, Agent) else "python"


def _describe(spec: AgentSpec, model: Trainable, run: Run) -> None:
    notes, settings = [], spec.keywords
    if isinstance(model, Agent):
        settings = model.settings.as_dict()
        notes = [f"rule={settings['rule']}"] if settings.get("rule") else []
    elif is_algorithm(model):
        notes = ["own settings"]
    run.agent, run.settings = spec.label(*notes, name=type(model).__name__), plain(settings)


def _train_sb3(model: "BaseAlgorithm", total: int, monitor: RunMonitor) -> None:
    from pbrl_gym.interop import training

    monitor.run.rollout = training.rollout(model)
    with suppress(RunOver):
        training.train(model, total, lambda: monitor.score_if_due(model, model.num_timesteps))
    monitor.finish(model, model.num_timesteps)


def _train_in_stretches(model: Trainable, monitor: RunMonitor) -> None:
    """With no callback, which would take our agents off the compiled engine."""
    steps = monitor.steps
    while not monitor.over:
        model.learn(max(1, monitor.due - steps), reset_num_timesteps=False)
        steps = max(monitor.due, monitor.steps)
        monitor.score(model, steps)


def _train_at_once(model: Trainable, monitor: RunMonitor) -> None:
    """For a `learn` that may not be able to carry on: it is scored between two of its steps."""
    monitor.before_step = lambda: monitor.score_if_due(model, monitor.steps)
    with suppress(RunOver):
        model.learn(monitor.protocol.steps)
    monitor.finish(model, monitor.steps or monitor.protocol.steps)
