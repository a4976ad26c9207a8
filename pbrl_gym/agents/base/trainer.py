"""A model's link to its environment: which loop steps it, and where training left it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, get_args

import gymnasium as gym

from pbrl_gym import checks
from pbrl_gym.adapters.vectors import GymnasiumVector, Vector
from pbrl_gym.agents.base.conditions import Conditions
from pbrl_gym.engine.learner import Learner, Memory
from pbrl_gym.engine.loops.driver import Driver
from pbrl_gym.engine.loops.single import SingleDriver
from pbrl_gym.engine.loops.vector import VectorDriver
from pbrl_gym.engine.session import SPARE_SLOTS, Session
from pbrl_gym.engine.twins import NoTwin, TwinStack
from pbrl_gym.interop import sb3
from pbrl_gym.interop.normalization import Normalization
from pbrl_gym.interop.vec_env import SB3Vector
from pbrl_gym.tasks.access import EnvOrVector, members
from pbrl_gym.tasks.origin import Snapshot
from pbrl_gym.tasks.state import progress_marker, restore_state, saved_state
from pbrl_gym.tasks.wrapper_statistics import restore_normalizers, statistics_of

if TYPE_CHECKING:
    from pbrl_gym.interop.sb3 import VecEnv

Engine = Literal["auto", "python", "compiled"]


def find_twin(
    engine: str, env: object, learner: Learner, masked: bool, has_callback: bool = False
) -> TwinStack | None:
    """The twin to train on, or None for the Python loop."""
    if engine == "python":
        return None
    try:
        if learner.rule.interpreted:
            raise NoTwin("this agent's rule runs in Python")
        if has_callback:
            raise NoTwin("a callback needs every step in Python")
        twin = TwinStack(env, warn=engine == "auto")
        twin.use_levels(learner.actions)
        if masked:
            twin.use_masks()
        return twin
    except NoTwin as reason:
        if engine == "compiled":
            raise ValueError(
                f'engine="compiled" cannot run here, because {reason}: use engine="auto"'
            ) from None
        return None


class Trainer:
    """Holds the environment of a session, if it has one, with the driver that steps it."""

    def __init__(self, session: Session, engine: str, masked: bool) -> None:
        self._session, self._masked = session, masked
        self._wanted = checks.choice("engine", engine, get_args(Engine))
        self.engine: Literal["python", "compiled"] = "python"
        self.env: EnvOrVector | None = None
        self.driver: Driver | None = None
        self.held = Conditions()
        """What the present environment does not show. See `conditions`."""
        self._view: VecEnv | None = None
        self._marker = ""

    @property
    def _has_trained(self) -> bool:
        return bool(self._session.decisions or self._session.steps)

    def attach(self, env: EnvOrVector, seed: int | None) -> None:
        """Train on `env` from now on."""
        session, masked = self._session, self._masked
        twin = find_twin(self._wanted, env, session.learner, masked)
        # A later environment gets another seed, or it would replay the first one's episodes.
        seed = seed if seed is None else seed + session.decisions
        undone = Normalization.of(env, session.learner.layout, self.held.undoes_under_wrappers)
        driver: Driver
        if isinstance(env, gym.Env):
            driver = SingleDriver(env, seed, masked)
        else:
            vector: Vector = (
                GymnasiumVector(env)
                if isinstance(env, gym.vector.VectorEnv)
                else SB3Vector(env, undone)
            )
            driver = VectorDriver(vector, seed, masked)
        held = self.held
        if self.env is not None and self._has_trained:
            held = replace(held, wrapper_statistics=self.conditions().wrapper_statistics)
        restore_normalizers(held.wrapper_statistics, env)
        # One assignment, so that Ctrl-C cannot leave the driver of another environment.
        vars(self).update(
            env=env,
            driver=driver,
            engine="python" if twin is None else "compiled",
            held=replace(held, normalization=undone),
            _view=None,
        )

    def fit_slots(self, make_memory: Callable[[int, int], Memory]) -> None:
        """Make room in the session for the driver's environments."""
        if self.driver is not None and self.driver.slots != self._session.slots:
            slots = self.driver.slots
            self._session.make_room(slots, make_memory(1, slots + SPARE_SLOTS))

    def holds(self, env: object) -> bool:
        """Whether `env` is the environment, or the view of it."""
        return env is self.env or env is self._view

    def view(self) -> "EnvOrVector | None":
        """The environment as a `VecEnv`, or as it is if SB3 is not installed."""
        if self._view is None and self.env is not None:
            try:
                from pbrl_gym.interop.view import as_vec_env
            except ImportError:
                return self.env
            self._view = as_vec_env(self.env)
        return self._view

    def step_the_view(self) -> None:
        """Step the `Monitor` that the view has put round a single environment, as SB3 would."""
        driver = self.driver
        if isinstance(driver, SingleDriver) and self._view is not None:
            from pbrl_gym.interop.view import join_episode

            (driver.env,) = members(self._view)
            if driver.running and driver.env is not self.env:
                slots = self._session.workspace.slots()
                join_episode(driver.env, slots.length.item(0), slots.total.item(0))

    def choose_engine(self, has_callback: bool) -> None:
        """Read the twin afresh: the environment's parameters may have changed."""
        learner = self._session.learner
        twin = find_twin(self._wanted, self.env, learner, self._masked, has_callback)
        self.engine = "python" if twin is None else "compiled"
        if isinstance(self.driver, SingleDriver):
            self.driver.twin = twin

    def begin(self, restart: bool) -> None:
        """Get ready to train: afresh, or from where a model file or the last training left off."""
        assert self.env is not None and self.driver is not None
        states, envs = self.held.env_states, members(self.env)
        if not restart and states and len(states) == len(envs):
            for env, state in zip(envs, states, strict=True):
                restore_state(env, state)
            self.driver.keep_streams()
        self.held = replace(self.held, env_states=None, wrapper_statistics=[], altered_by=())
        # An episode cannot carry on if someone else has moved the environment since.
        if restart or self._marker != progress_marker(self.env):
            self.driver.running = False

    def end(self, trained: bool) -> None:
        """Note where training has left the environment."""
        assert self.env is not None and self.driver is not None
        self._marker = progress_marker(self.env)
        if isinstance(self.driver, SingleDriver):
            self.driver.twin = None
        # `act` and `observe` may carry on with a single environment's episode.
        carries_on = self.driver.running and isinstance(self.driver, SingleDriver)
        self._session.workspace.slots().started[0] = carries_on
        if trained:
            self.held = replace(self.held, origin=self._snapshot())

    def give_up_episodes(self) -> None:
        """Start new episodes when training next runs."""
        if self.driver is not None:
            self.driver.running = False

    def reseed(self, seed: int) -> None:
        """Seed the environment at its next reset, which comes at once."""
        self.held = replace(self.held, env_states=None)
        self._session.workspace.slots().started[0] = False
        if self.driver is not None:
            self.driver.seed, self.driver.running = seed, False

    def _snapshot(self) -> Snapshot | None:
        return Snapshot(self.env) if isinstance(self.env, gym.Env) else None

    def conditions(self) -> Conditions:
        """What the model trained under: `held`, with what its environment now shows."""
        held, env, driver = self.held, self.env, self.driver
        if env is None or driver is None:
            return held
        origin, states, altered = held.origin, held.env_states, set(held.altered_by)
        if self._session.training or (origin is None and not self._has_trained):
            origin = self._snapshot()
        if states is None and self._session.decisions and driver.seed is None:
            states = [saved_state(member) for member in members(env)]
        if isinstance(driver, VectorDriver):
            altered.update(driver.vector.altered_by)
        if held.normalization is None and sb3.normalizer(env) is not None:
            altered.add("VecNormalize")
        return replace(
            held,
            origin=origin,
            env_states=states,
            wrapper_statistics=held.wrapper_statistics or statistics_of(env),
            altered_by=tuple(sorted(altered)),
        )

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_view": None}
