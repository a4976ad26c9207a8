"""Building a model from its spaces and settings, and what a subclass gives for that."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from pbrl_gym import checks
from pbrl_gym.adapters.masks import mask_key
from pbrl_gym.agents.base import settings as base
from pbrl_gym.agents.base.logs import Logs
from pbrl_gym.agents.base.trainer import Engine, Trainer
from pbrl_gym.aliases import Space
from pbrl_gym.engine import Rule
from pbrl_gym.engine.history import History
from pbrl_gym.engine.learner import Learner, Memory
from pbrl_gym.engine.session import SPARE_SLOTS, Session
from pbrl_gym.files import PathLike
from pbrl_gym.sources import LaserChaos, Source
from pbrl_gym.sources.base import check_source
from pbrl_gym.spaces import grid as grids
from pbrl_gym.spaces.actions import MAX_ACTIONS, Actions
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content, copy_into

MAX_CELLS = 100_000_000
"""The most states times actions in a table."""
LAST_SEED = 2**63 - 1

S = TypeVar("S", bound=base.Settings)


class Core(ABC, Generic[S]):
    """A rule and its memory, in a session."""

    Settings: ClassVar[type[base.Settings]] = base.Settings
    settings: S
    """Every hyperparameter in use, defaults included. Each also reads as an attribute."""
    bins: grids.Bins | None
    bounds: grids.Bounds | None
    action_bins: grids.Bins | None
    masked: bool
    env: Any = None
    """The environment as it was given, or None."""
    loading = False
    """Whether the model is being built from a file."""

    # What a subclass gives.

    def make_actions(self, settings: S) -> Actions:
        """The action's parts and their levels, for the settings as the user gave them."""
        return Actions(self.action_space, settings.action_bins)

    def configure(self, settings: S) -> S:
        """Check the settings and fill in defaults. `self.env` is None if there is none yet."""
        return settings

    @abstractmethod
    def make_rule(self) -> Rule:
        """The kernels for `self.settings`."""

    @abstractmethod
    def make_memory(self, lanes: int, slots: int) -> Memory:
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

    def pack(self) -> Content:
        """What `save` keeps of the memory: by default, each array that is not scratch."""
        scratch = self.session.learner.rule.scratch
        fields = self.memory._asdict().items()
        return {k: v for k, v in fields if isinstance(v, np.ndarray) and k not in scratch}

    def unpack(self, saved: Content) -> None:
        """Fill a new memory from `pack`'s result. Check here whatever a kernel uses as an index."""
        for name, array in self.pack().items():
            copy_into(array, saved[name], name)

    # Building.

    def _build(
        self,
        spaces: tuple[Space, Space],
        settings: S,
        seed: int | None = None,
        engine: Engine = "auto",
        verbose: int = 0,
        tensorboard_log: PathLike | None = None,
    ) -> None:
        if not isinstance(settings.masked, bool):
            raise TypeError(f"masked must be True or False, not {settings.masked!r}")
        self.observation_space, self.action_space = spaces
        mask = mask_key(self.observation_space) if settings.masked else None
        self.layout = Layout(self.observation_space, without=mask)
        self.actions = self.make_actions(settings)
        self.n_actions = self.actions.joint
        """The joint actions: every combination of the levels of the action's parts."""
        self.seed = None if seed is None else checks.count("seed", seed, 0, LAST_SEED)
        self.verbose, self.tensorboard_log, self.device = verbose, tensorboard_log, "cpu"
        source = self._source(settings)
        filled = settings.with_defaults(action_bins=self.actions.bins)
        self.settings = self.configure(
            filled if source is None else filled.with_defaults(source=source)
        )
        session = Session(self._learner(), source, self.seed)
        self._trainer = Trainer(session, engine, settings.masked)
        self._logs = Logs()
        self._session = session

    def _source(self, settings: S) -> Source | None:
        if not isinstance(settings, base.SignalSettings):
            return None
        if 0 < self.layout.channel < self.actions.width:
            raise ValueError(
                f"a decision needs {self.actions.width} samples, and the entropy channel has "
                f"{self.layout.channel}: wrap the actions first, add the channel last, and give "
                "it the agent's action_bins"
            )
        return LaserChaos() if settings.source is None else check_source(settings.source)

    def _learner(self) -> Learner:
        rule = self.make_rule()
        if not rule.factored and self.n_actions > MAX_ACTIONS:
            raise ValueError(
                f"the action's parts make {self.n_actions:,} joint actions, past the limit of "
                f"{MAX_ACTIONS:,}: use fewer action_bins, or PBRL's default rule"
            )
        grid = self.make_grid() if rule.encode is None else grids.NO_GRID
        self.n_states = grids.size(grid) if rule.encode is None else 0
        """The cells of the grid, or 0 if the rule encodes observations itself."""
        checks.count("states times actions", self.n_states * self.n_actions, 0, MAX_CELLS)
        memory, warms_up = self.make_memory(1, 1 + SPARE_SLOTS), bool(grid.warm_up[0, 0])
        return Learner(rule, memory, grid, self.layout, self.actions, warms_up)

    # Looking at a model.

    @property
    def session(self) -> Session:
        """The engine's side of the model, for code that runs its own loop."""
        return self._session

    @property
    def memory(self) -> Any:
        """The rule's arrays. Lane 0 is this model."""
        return self._session.learner.memory

    @property
    def grid(self) -> grids.Grid:
        """The grid whose cells are the states."""
        return self._session.learner.grid

    @property
    def history(self) -> History:
        """`returns` and `lengths` of the episodes finished since the count was last restarted."""
        return self._session.history

    @property
    def signal_passes(self) -> float:
        """How many times over training has read a finite signal. Above 1, it was reused."""
        settings, session = self.settings, self._session
        period = settings.signal.period if isinstance(settings, base.SignalSettings) else None
        return session.decisions * session.learner.width / period if period else 0.0

    @property
    def label(self) -> str:
        """The agent and its rule, for logs, tables and legends."""
        rule = getattr(self.settings, "rule", None)
        return type(self).__name__ + (f" (rule={rule})" if rule else "")

    def __repr__(self) -> str:
        given = {name: each for name, each in self.settings.as_dict().items() if each is not None}
        if not self.settings.masked:
            del given["masked"]
        listed = (f"{name}={given[name]!r}" for name in sorted(given, key="rule".__ne__))
        return f"{type(self).__name__}({', '.join([*listed, f'seed={self.seed}'])})"

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> object:
            settings = vars(self).get("settings")
            if name in getattr(settings, "__dataclass_fields__", ()):
                return getattr(settings, name)
            return object.__getattribute__(self, name)

        def __setattr__(self, name: str, value: object) -> None:
            # Assigning these would change what the model reports, and not what it does.
            if "_session" in vars(self):
                if name == "env":
                    return self.set_env(value)
                if name in ("settings", "seed", "engine", *self.settings.__dataclass_fields__):
                    raise AttributeError(
                        f"a model's {name} cannot be assigned: build it with the new value, or "
                        f"save it and pass that as a keyword to {type(self).__name__}.load"
                    )
            super().__setattr__(name, value)
