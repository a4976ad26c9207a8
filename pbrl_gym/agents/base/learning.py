"""`learn`, with the environment, callbacks and logs that go with it in Stable-Baselines3."""

import math
from collections import deque
from contextlib import ExitStack
from typing import Any, Literal, Self

from pbrl_gym import checks
from pbrl_gym.agents.base.callbacks import Callbacks, flatten
from pbrl_gym.agents.base.conditions import Conditions
from pbrl_gym.agents.base.core import Core, S
from pbrl_gym.agents.base.logs import Logger
from pbrl_gym.agents.base.settings import SignalSettings
from pbrl_gym.aliases import Info
from pbrl_gym.engine.loops.driver import run_in_stretches
from pbrl_gym.interop import sb3
from pbrl_gym.tasks.access import EnvOrVector, GivenEnv, attribute, make_env, require_spaces
from pbrl_gym.tasks.origin import Origin, verified

_LOGS = 20


class Learning(Core[S]):
    """Training on an environment."""

    def restart_schedules(self) -> None:
        """Called when `learn` restarts the step count."""

    def check_training(self) -> None:
        """Called when `learn` has finished, to warn of anything that the user should know."""

    def set_env(self, env: GivenEnv, force_reset: bool = True) -> None:
        """Train on `env` from now on. It must have the model's spaces."""
        with self._session.lock:
            self._session.require_idle("set_env")
            made = make_env(env)
            require_spaces(self, made)
            self._require_signal(made)
            if not self._trainer.holds(made):
                self._attach(made)
            elif force_reset:
                self._trainer.give_up_episodes()

    def _attach(self, env: EnvOrVector) -> None:
        try:
            self._trainer.attach(env, self.seed)
        finally:
            vars(self)["env"] = self._trainer.env
        self._trainer.fit_slots(self.make_memory)

    def _require_signal(self, env: EnvOrVector) -> None:
        if isinstance(self.settings, SignalSettings) and self.layout.channel:
            source = attribute(env, "entropy_source")
            if source is not None and source != self.settings.source:
                raise ValueError(
                    f"the model reads {self.settings.source}, and this entropy channel has "
                    f"{source}: load the model with that as source="
                )

    def get_env(self) -> Any:
        """The environment: as a `VecEnv` where Stable-Baselines3 is installed."""
        return self._trainer.view()

    def get_vec_normalize_env(self) -> "sb3.VecNormalize | None":
        """The `VecNormalize` wrapper of the environment, or None."""
        return sb3.normalizer(self.env)

    @property
    def engine(self) -> Literal["python", "compiled"]:
        """Which loop is in use."""
        return self._trainer.engine

    @property
    def n_envs(self) -> int:
        """The environments that step together."""
        return self._session.slots

    @property
    def num_timesteps(self) -> int:
        """Steps taken since the count was last restarted."""
        return self._session.steps

    @num_timesteps.setter
    def num_timesteps(self, steps: int) -> None:
        with self._session.lock:
            self._session.require_idle("setting num_timesteps")
            self._session.steps = checks.count("num_timesteps", steps, 0, 2**62)

    @property
    def conditions(self) -> Conditions:
        """What the model last trained under, as far as scoring and resuming depend on it."""
        return self._trainer.conditions()

    @property
    def origin(self) -> Origin | None:
        """The `id` and `kwargs` that rebuild the environment it last trained on, if any do.

        It makes that environment to check, and gives None if a parameter had been changed.
        """
        return verified(self.conditions.origin_record)

    @property
    def ep_info_buffer(self) -> deque[Info]:
        """The last 100 episodes, as the environment's `Monitor` gave them if it has one."""
        return self.history.summaries()

    @property
    def ep_success_buffer(self) -> deque[float]:
        """`info["is_success"]` of the last 100 episodes that had it."""
        return self.history.successes.copy()

    @property
    def logger(self) -> Logger:
        """The logger, with Stable-Baselines3's `record` and `dump`."""
        return self._logs.logger(self.verbose)

    def set_logger(self, logger: Logger) -> None:
        """Log to `logger`, such as one from Stable-Baselines3's `configure`."""
        self._logs.chosen = logger

    def dump_logs(self) -> None:
        """Write the training logs now."""
        self._logs.dump(self.verbose, self.label, self._session)

    def learn(
        self,
        total_timesteps: float = 100_000,
        callback: object = None,
        log_interval: int | Literal["auto"] | None = "auto",
        tb_log_name: str | None = None,
        reset_num_timesteps: bool = True,
        progress_bar: bool = False,
    ) -> Self:
        """Train for `total_timesteps` more steps, and return the model.

        Args:
            total_timesteps: Exact on one environment; a vector finishes its last step.
            callback: A function of `(locals, globals)`, an SB3 callback or a list of those, called
                after each step. Returning False stops training.
            log_interval: Episodes between logs; "auto" for 20 logs in all; None for none.
            tb_log_name: The TensorBoard run's name. The default names the agent and its rule.
            reset_num_timesteps: Whether to restart the count, schedules, history and episode.
                The tables are kept either way.
            progress_bar: Whether to show one.
        """
        steps = checks.count("total_timesteps", total_timesteps, 0, 2**62)
        spacing = _log_spacing(log_interval, steps)
        if self.env is None:
            raise ValueError(
                "this model has no environment: pass env= to load, call set_env, or use act and "
                "observe"
            )
        callbacks, session, trainer = list(flatten(callback)), self._session, self._trainer
        name = tb_log_name or self.label.replace(" (rule=", "_").rstrip(")")
        with session.exclusively("learn"):
            trainer.choose_engine(bool(callbacks))
            trainer.fit_slots(self.make_memory)
            first = 0 if reset_num_timesteps else session.steps
            if not self._logs.begin(
                self.verbose, self.tensorboard_log, name, reset_num_timesteps, first
            ):
                spacing = None
            if reset_num_timesteps:
                session.restart()
                self.restart_schedules()
            vars(self).pop("_interaction", None)
            decisions = session.decisions
            try:
                trainer.begin(reset_num_timesteps)
                self._run(steps, callbacks, spacing, name, progress_bar)
            finally:
                trainer.end(session.decisions > decisions)
        self.check_training()
        return self

    def _run(
        self,
        steps: int,
        callbacks: list[object],
        spacing: tuple[float, float] | None,
        name: str,
        progress_bar: bool,
    ) -> None:
        session, trainer, driver = self._session, self._trainer, self._trainer.driver
        assert driver is not None
        first = logged_at = session.steps
        bar = called = None

        def pause(due: bool) -> None:
            nonlocal logged_at
            trainer.step_the_view()
            if bar is not None:
                bar.update(session.steps - first - bar.n)
            if due and spacing and logged_at < session.steps:
                logged_at = session.steps
                self.dump_logs()

        with ExitStack() as cleanup:
            if progress_bar:
                from tqdm.auto import tqdm

                bar = cleanup.enter_context(tqdm(total=steps, desc=self.label, unit="step"))
            if callbacks:
                called = Callbacks(
                    self, trainer, callbacks, total_timesteps=first + steps, tb_log_name=name
                )
            pause(False)
            episodes, interval = spacing or (math.inf, math.inf)
            watch = called.step if called else None
            run_in_stretches(
                session,
                driver,
                first + steps,
                watch=watch,
                episodes=episodes,
                steps=interval,
                pause=pause,
            )
            pause(True)
            if called:
                called.finish()


def _log_spacing(log_interval: object, steps: int) -> tuple[float, float] | None:
    """The episodes and the steps after which a log is due."""
    if log_interval is None:
        return None
    if log_interval == "auto":
        return math.inf, max(1, math.ceil(steps / _LOGS))
    return checks.count("log_interval", log_interval, 1), math.inf
