"""What every agent shares: Stable-Baselines3's verbs over a rule and its memory."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np

from pbrl_gym import checks
from pbrl_gym import grid as grids
from pbrl_gym.agents import model_file, saving, task, training
from pbrl_gym.agents.callbacks import Callbacks, flatten
from pbrl_gym.agents.logs import Logs
from pbrl_gym.agents.origin import Origin, Record, Snapshot, verified
from pbrl_gym.agents.settings import Settings, SignalSettings
from pbrl_gym.agents.wrapper_statistics import Statistics, restore_normalizers, statistics_of
from pbrl_gym.engine import Rule
from pbrl_gym.engine.history import History
from pbrl_gym.engine.learner import NO_GRID, Learner
from pbrl_gym.engine.normalization import undoable
from pbrl_gym.engine.policy import SAMPLE, SCORE, Policy
from pbrl_gym.engine.session import Session
from pbrl_gym.engine.single import SingleDriver
from pbrl_gym.engine.steps import LENGTH, POSITION, RETURN, STEPS
from pbrl_gym.engine.vector import VectorDriver
from pbrl_gym.engine.vector_envs import GymnasiumVector, SB3Vector, Vector
from pbrl_gym.interop import sb3
from pbrl_gym.layout import Layout
from pbrl_gym.sources import LaserChaos
from pbrl_gym.sources.base import check_source, samples_per_decision

MAX_CELLS = 100_000_000
"""The most states times actions in a table."""
_LAST_SEED = 2**63 - 1
_ODDS_DRAWS = 20_000


class Agent(ABC):
    """The base of every agent. A subclass gives `Settings`, `make_rule` and `make_memory`.

    Args:
        env: A Gymnasium environment, its id, an SB3 `VecEnv` or a Gymnasium vector environment.
        seed: Seeds the agent, its signal and, once, the environment.
        engine: "auto" trains on the environment's compiled twin where it has one, "python" never
            does, and "compiled" raises where there is none. The results are the same.
        verbose: 1 prints logs.
        tensorboard_log: A folder for TensorBoard logs.
        device: Accepted for Stable-Baselines3's sake. Everything runs on the CPU.
        **settings: The fields of the agent's `Settings`.
    """

    Settings: ClassVar[type[Settings]] = Settings
    settings: Any
    """Every hyperparameter in use, defaults included."""

    def __init__(
        self,
        env: Any,
        *refused: Any,
        seed: int | None = None,
        engine: str = "auto",
        verbose: int = 0,
        tensorboard_log: Any = None,
        device: Any = "auto",
        **settings: Any,
    ) -> None:
        name = type(self).__name__
        if refused:
            raise TypeError(
                f"{name} takes no policy, and only keywords after env: {name}(env, ...)"
            )
        chosen = self.Settings.from_keywords(name, settings)
        self.env = task.make_env(env)
        self._set_spaces(*task.spaces_of(self.env))
        if isinstance(chosen, SignalSettings) and self.layout.channel:
            if chosen.source is not None:
                raise ValueError("the environment's entropy channel is the signal: remove source=")
            chosen = dataclasses.replace(chosen, source=task.attribute(self.env, "entropy_source"))
        self._build(chosen, seed, engine, verbose, tensorboard_log)
        self._attach(self.env)

    # What a subclass gives.

    def configure(self, settings: Any) -> Any:
        """Check the settings and fill in defaults. `self.env` is None while a model loads."""
        return settings

    @abstractmethod
    def make_rule(self) -> Rule:
        """The kernels for `self.settings`."""

    @abstractmethod
    def make_memory(self, lanes: int, slots: int) -> Any:
        """An untrained memory for that many learners and environments, the same every time."""

    def make_grid(self) -> grids.Grid:
        """The grid whose cells are the states, for a rule with no `encode` of its own."""
        layout, bins, bounds = self.layout, self.settings.bins, self.settings.bounds
        if bins is None and bounds is None:
            return grids.default_grid(layout)
        if layout.discrete.all():
            raise ValueError("bins and bounds are for Box observations, and there are none")
        bins = grids.DEFAULT_BINS if bins is None else bins
        if bounds is None:
            return grids.estimated_grid(layout, bins)
        return grids.even_grid(layout, bins, bounds)

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The probability of each action, for flat observations with these states and values.

        This default counts 20,000 of the rule's own choices. Override it with the exact odds.
        """
        policy = Policy(self._session)
        drawn = (policy.evaluate(np.tile(row, (_ODDS_DRAWS, 1)), SAMPLE)[0] for row in rows)
        return (
            np.array([np.bincount(each, minlength=self.n_actions) for each in drawn]) / _ODDS_DRAWS
        )

    def restart_schedules(self) -> None:  # noqa: B027
        """Called when `learn` restarts the step count."""

    def pack(self) -> dict[str, Any]:
        """What `save` keeps of the memory: by default, each array that is not scratch."""
        scratch = self._session.learner.rule.scratch
        fields = self.memory._asdict().items()
        return {k: v for k, v in fields if isinstance(v, np.ndarray) and k not in scratch}

    def unpack(self, saved: dict[str, Any]) -> None:
        """Fill a new memory from `pack`'s result. Check here whatever a kernel uses as an index."""
        for name, array in self.pack().items():
            model_file.copy_into(array, saved[name], name)

    # Setting up.

    def _set_spaces(self, observation_space: Any, action_space: Any) -> None:
        self.observation_space, self.action_space = observation_space, action_space
        self.layout = Layout(observation_space)
        self.n_actions = int(action_space.n)
        self._actions = (int(action_space.start) + np.arange(self.n_actions)).astype(
            action_space.dtype
        )

    def _build(
        self,
        settings: Any,
        seed: int | None,
        engine: str = "auto",
        verbose: int = 0,
        tensorboard_log: Any = None,
    ) -> None:
        self.seed = None if seed is None else checks.count("seed", seed, 0, _LAST_SEED)
        self._engine = checks.choice("engine", engine, training.ENGINES)
        self.engine = "python"
        """Which loop is in use: "compiled" or "python"."""
        self.verbose, self.tensorboard_log, self.device = verbose, tensorboard_log, "cpu"
        source = None
        if isinstance(settings, SignalSettings):
            source = LaserChaos() if settings.source is None else check_source(settings.source)
            settings = dataclasses.replace(settings, source=source)
            if 0 < self.layout.channel < (needed := samples_per_decision(self.n_actions)):
                raise ValueError(
                    f"a decision needs {needed} samples, and the entropy channel has "
                    f"{self.layout.channel}: wrap the actions first, and add the channel last"
                )
        self.settings = self.configure(settings)
        rule = self.make_rule()
        grid = self.make_grid() if rule.encode is None else NO_GRID
        self.n_states = grids.size(grid) if rule.encode is None else 0
        """The cells of the grid, or 0 if the rule encodes observations itself."""
        checks.count("states times actions", self.n_states * self.n_actions, 0, MAX_CELLS)
        surveys = bool(grid.survey[0, 0])
        memory = self.make_memory(1, 2)
        learner = Learner(rule, memory, grid, self.layout, self.n_actions, surveys)
        self._session = Session(learner, source, self.seed)
        self._policy = Policy(self._session)
        self._logs = Logs()
        self._driver: Any = None
        self._vec_env: Any = None
        self._left = ""
        self._saved_envs: list[dict[str, Any]] | None = None
        self._origin: Record | Snapshot | None = None
        self._saved_statistics: list[Statistics] = []
        self._saved_altered_by: tuple[str, ...] = ()
        self._undoes_under_wrappers = True

    def _choose_engine(self, env: Any, has_callback: bool) -> Any:
        interpreted = self._session.learner.rule.interpreted
        twin = training.find_twin(self._engine, env, interpreted, has_callback)
        vars(self)["engine"] = "python" if twin is None else "compiled"
        return twin

    def _attach(self, env: Any) -> None:
        self._choose_engine(env, False)
        # A later environment gets another seed, or it would replay the first one's episodes.
        seed = self.seed if self.seed is None else self.seed + self._session.counts.item(POSITION)
        undone = undoable(env, self._undoes_under_wrappers)
        driver: SingleDriver | VectorDriver
        if isinstance(env, gym.Env):
            driver = SingleDriver(env, seed)
        else:
            vector: Vector = SB3Vector(env, undone) if sb3.is_vec_env(env) else GymnasiumVector(env)
            driver = VectorDriver(vector, env.num_envs, self.action_space, seed)
        statistics = self._saved_statistics
        if self._driver is not None and self._has_trained():
            statistics = self.wrapper_statistics()
        restore_normalizers(statistics, env)
        vars(self).update(env=env, _vec_env=None, _driver=driver, _saved_statistics=statistics)
        self._fit_slots()
        self._policy.normalizer = undone

    def _fit_slots(self) -> None:
        """Make room for the driver's environments. Each step leaves every index within bounds."""
        session, slots = self._session, self._driver.slots
        if slots != session.slots:
            fresh = self.make_memory(1, max(slots, session.slots) + 1)
            scratch = {name: getattr(fresh, name) for name in session.learner.rule.scratch}
            session.learner.memory = self.memory._replace(**scratch)
            session.make_room(slots)
            self._renew_policy()

    def _renew_policy(self) -> None:
        policy = Policy(self._session)
        policy.normalizer = self._policy.normalizer
        self._policy = policy

    @contextmanager
    def _idle(self, verb: str) -> Iterator[None]:
        """Hold off other threads, and refuse `verb` from a callback or while one of them trains."""
        with self._session.lock:
            if self._session.training:
                raise ValueError(
                    f"{verb} is not possible during learn: return False from the callback, and "
                    "carry on with learn(reset_num_timesteps=False)"
                )
            yield

    @contextmanager
    def _training(self) -> Iterator[None]:
        began = False
        try:
            with self._idle("learn"):
                began = self._session.training = True
            yield
        finally:
            if began:
                self._session.training = False

    def _check_env(self, env: Any) -> None:
        task.require_spaces(self, env)
        if isinstance(self.settings, SignalSettings) and self.layout.channel:
            source = task.attribute(env, "entropy_source")
            if source is not None and source != self.settings.source:
                raise ValueError(
                    f"the model reads {self.settings.source}, and this entropy channel has "
                    f"{source}: load the model with that as source="
                )

    def set_env(self, env: Any, force_reset: bool = True) -> None:
        """Train on `env` from now on. It must have the model's spaces."""
        with self._idle("set_env"):
            env = task.make_env(env)
            self._check_env(env)
            if env is not self.env and env is not self._vec_env:
                self._attach(env)
            elif force_reset:
                self._driver.running = False

    def get_env(self) -> Any:
        """The environment: as a `VecEnv` where Stable-Baselines3 is installed."""
        if self._vec_env is None and self.env is not None:
            try:
                from pbrl_gym.interop.vec_env import as_vec_env
            except ImportError:
                return self.env
            self._vec_env = as_vec_env(self.env)
        return self._vec_env

    def get_vec_normalize_env(self) -> Any:
        """The `VecNormalize` wrapper of the environment, or None."""
        return sb3.normalizer(self.env)

    # Looking at a model.

    @property
    def memory(self) -> Any:
        """The rule's arrays. Lane 0 is this model."""
        return self._session.learner.memory

    @property
    def grid(self) -> grids.Grid:
        """The grid whose cells are the states."""
        return self._session.learner.grid

    @property
    def session(self) -> Session:
        """The engine's side of the model, for code that runs its own loop."""
        return self._session

    @property
    def num_timesteps(self) -> int:
        """Steps taken since the count was last restarted."""
        return self._session.counts.item(STEPS)

    @num_timesteps.setter
    def num_timesteps(self, steps: int) -> None:
        with self._idle("setting num_timesteps"):
            self._session.counts[STEPS] = checks.count("num_timesteps", steps, 0, 2**62)

    @property
    def n_envs(self) -> int:
        """The environments that step together."""
        return self._session.slots

    @property
    def history(self) -> History:
        """`returns` and `lengths` of the episodes finished since the count was last restarted."""
        return self._session.history

    @property
    def ep_info_buffer(self) -> deque[dict[str, float]]:
        """The last 100 episodes, as the environment's `Monitor` gave them if it has one."""
        return self.history.summaries()

    @property
    def ep_success_buffer(self) -> deque[float]:
        """`info["is_success"]` of the last 100 episodes that had it."""
        return self.history.successes.copy()

    @property
    def signal_passes(self) -> float:
        """How many times over training has read a finite signal. Above 1, it was reused."""
        source = getattr(self.settings, "source", None)
        samples = self._session.counts.item(POSITION) * self._session.width
        return samples / source.period if source is not None and source.period else 0.0

    @property
    def origin(self) -> Origin | None:
        """The `id` and `kwargs` that rebuild the environment it last trained on, if any do.

        It makes that environment to check, and gives None if a parameter had been changed.
        """
        return verified(self.origin_record())

    def origin_record(self) -> Record | None:
        """What a model file holds of the origin, before it is checked."""
        if self._session.training or (self._origin is None and not self._has_trained()):
            return Snapshot(self.env).record() if isinstance(self.env, gym.Env) else None
        return self._origin.record() if isinstance(self._origin, Snapshot) else self._origin

    def _has_trained(self) -> bool:
        return bool(self._session.counts[POSITION] or self._session.counts[STEPS])

    def wrapper_statistics(self) -> list[Statistics]:
        """What the wrappers of its environment have learned, or had when it was saved."""
        return self._saved_statistics or ([] if self.env is None else statistics_of(self.env))

    def altered_by(self) -> tuple[str, ...]:
        """The `VecEnv` wrappers that changed its observations or actions, and kept their spaces."""
        names = set(self._saved_altered_by)
        if isinstance(self._driver, VectorDriver):
            names.update(self._driver.vector.altered_by)
        if self._policy.normalizer is None and sb3.normalizer(self.env) is not None:
            names.add("VecNormalize")
        return tuple(sorted(names))

    @property
    def label(self) -> str:
        """The agent and its rule, for logs, tables and legends."""
        rule = getattr(self.settings, "rule", None)
        return type(self).__name__ + (f" (rule={rule})" if rule else "")

    def __repr__(self) -> str:
        given = {
            name: value for name, value in self.settings.as_dict().items() if value is not None
        }
        listed = (f"{name}={given[name]!r}" for name in sorted(given, key="rule".__ne__))
        return f"{type(self).__name__}({', '.join([*listed, f'seed={self.seed}'])})"

    @property
    def logger(self) -> Any:
        """The logger, with Stable-Baselines3's `record` and `dump`."""
        return self._logs.logger(self.verbose)

    def set_logger(self, logger: Any) -> None:
        """Log to `logger`, such as one from Stable-Baselines3's `configure`."""
        self._logs.chosen = logger

    def dump_logs(self) -> None:
        """Write the training logs now."""
        self._logs.dump(self)

    # The verbs.

    def learn(
        self,
        total_timesteps: float = 100_000,
        callback: Any = None,
        log_interval: int | str | None = "auto",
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
        every: dict[str, Any] = {"steps": max(1, math.ceil(steps / 20))}
        if log_interval not in ("auto", None):
            every = {"episodes": checks.count("log_interval", log_interval, 1)}
        if self.env is None:
            raise ValueError("this model has no environment: pass env= to load, or call set_env")
        listed = list(flatten(callback))
        with self._training():
            self._learn(
                steps,
                listed,
                every if log_interval else None,
                tb_log_name,
                reset_num_timesteps,
                progress_bar,
            )
        return self

    def _learn(
        self,
        steps: int,
        listed: list[Any],
        every: dict[str, Any] | None,
        tb_log_name: str | None,
        reset_num_timesteps: bool,
        progress_bar: bool,
    ) -> None:
        session = self._session
        twin = self._choose_engine(self.env, bool(listed))
        name = tb_log_name or self.label.replace(" (rule=", "_").rstrip(")")
        logs = self._logs.begin(self, name, reset_num_timesteps) and every is not None
        self._begin(reset_num_timesteps)
        if steps:
            self._saved_statistics, self._saved_altered_by = [], ()
        first, last = self.num_timesteps, self.num_timesteps + steps
        logged_at, bar, callbacks = first, None, None

        def pause(due: bool) -> None:
            nonlocal logged_at
            self._join_monitor()
            if bar is not None:
                bar.update(self.num_timesteps - first - bar.n)
            if due and logs and logged_at < self.num_timesteps:
                logged_at = self.num_timesteps
                self.dump_logs()

        with ExitStack() as cleanup:
            cleanup.callback(self._end, session.counts.item(POSITION))
            if progress_bar:
                from tqdm.auto import tqdm

                bar = cleanup.enter_context(tqdm(total=steps, desc=self.label, unit="step"))
            if listed:
                callbacks = Callbacks(
                    self, self._driver, listed, total_timesteps=last, tb_log_name=name
                )
            watch = callbacks.step if callbacks else None
            spacing = every if logs and every else {}
            self._join_monitor()
            training.train(session, self._driver, twin, last, watch=watch, pause=pause, **spacing)
            pause(True)
            if callbacks:
                callbacks.finish()

    def _begin(self, restart: bool) -> None:
        driver = self._driver
        self._fit_slots()
        if restart:
            self._session.restart()
            self.restart_schedules()
        elif self._saved_envs and len(self._saved_envs) == len(members := task.members(self.env)):
            for member, state in zip(members, self._saved_envs, strict=True):
                task.restore_state(member, state)
            driver.keep_streams()
        self._saved_envs = None
        # An episode cannot carry on if someone else has moved the environment since.
        if restart or self._left != task.whereabouts(self.env):
            driver.running = False

    def _join_monitor(self) -> None:
        """Step the `Monitor` that `get_env` has put round the environment, as SB3 would."""
        driver = self._driver
        if isinstance(driver, SingleDriver) and self._vec_env is not None:
            from pbrl_gym.interop.vec_env import join_episode

            driver.env = self._vec_env.envs[0]
            if driver.running and driver.env is not self.env:
                episode = self._session.progress.episodes[:, 0]
                join_episode(driver.env, int(episode[LENGTH]), episode[RETURN])

    def _end(self, first_decision: int) -> None:
        self._left = task.whereabouts(self.env)
        if self._session.counts[POSITION] > first_decision:
            self._origin = Snapshot(self.env) if isinstance(self.env, gym.Env) else None

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
    ) -> tuple[Any, None]:
        """The action for one observation, or an array of them for a batch, and None.

        `deterministic` takes the greedy action. Predicting never changes what training does.
        """
        return self._actions[self._policy.act(observation, bool(deterministic))], None

    def predict_original(self, observation: Any, deterministic: bool = False) -> tuple[Any, None]:
        """`predict` for observations that have not come through the model's `VecNormalize`."""
        return self._actions[self._policy.act(observation, bool(deterministic), False)], None

    def action_probabilities(self, observation: Any) -> np.ndarray:
        """The odds of each action under `predict`: (actions,), or (n, actions) for a batch."""
        rows, states, values, batch = self.inspect(observation)
        odds = np.full(values.shape, 1 / self.n_actions)
        known = states >= 0
        if known.any():
            odds[known] = self.odds(rows[known], states[known], values[known])
        return odds if batch else odds[0]

    def action_values(self, observation: Any) -> np.ndarray:
        """The rule's score for each action; the greedy action has the highest."""
        _, _, values, batch = self.inspect(observation)
        return values if batch else values[0]

    def inspect(self, observation: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
        """Observations as flat rows, their states and values, and whether they were a batch.

        A state is -1 while the grid's ranges are still being estimated.
        """
        rows, batch = self._policy.rows(observation)
        return rows, *self._policy.evaluate(rows, SCORE), batch

    def save(self, path: model_file.Target) -> None:
        """Write the model to one zip file, adding ".zip" to a path that lacks it."""
        model_file.write(path, saving.loadable_contents(self))

    @classmethod
    def load(
        cls,
        path: model_file.Target,
        env: Any = None,
        device: Any = "auto",
        custom_objects: dict[str, Any] | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **keywords: Any,
    ) -> Self:
        """The model in a file. Training it further needs `env`.

        Keywords (or `custom_objects`) are the constructor's, and replace the saved ones, except for
        `rule`, `bins` and `bounds`. `Agent.load` opens a file of any of this package's agents.
        """
        saved = model_file.read(path)
        model = saving.rebuilt(cls, saved, path, (custom_objects or {}) | keywords)
        if print_system_info:
            print(f"{path} was written by pbrl-gym {saved.get('written_by')}")
        if env is not None:
            model.set_env(env)
        return model

    def set_random_seed(self, seed: int | None = None) -> None:
        """Start the random streams and the signal that `seed` picks, and seed the environment."""
        if seed is None:
            return
        with self._idle("set_random_seed"):
            vars(self)["seed"] = seed = checks.count("seed", seed, 0, _LAST_SEED)
            self._session.reseed(seed)
            self._session.counts[POSITION] = 0
            self._renew_policy()
            self._saved_envs = None
            if self._driver is not None:
                self._driver.seed, self._driver.running = seed, False

    def __getattr__(self, name: str) -> Any:
        settings = vars(self).get("settings")
        if name in getattr(settings, "__dataclass_fields__", ()):
            return getattr(settings, name)
        return object.__getattribute__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        # Assigning these would change what the model reports, and not what it does.
        if "_session" in vars(self):
            if name == "env":
                return self.set_env(value)
            if name in ("settings", "seed", "engine", *self.settings.__dataclass_fields__):
                raise AttributeError(
                    f"a model's {name} cannot be assigned: build it with the new value, or save it "
                    f"and pass that as a keyword to {type(self).__name__}.load"
                )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_vec_env": None, "_origin": self.origin_record()}
