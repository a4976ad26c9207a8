"""The base of every agent, and the three ways to make one: on an environment, spaces or a file."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, Self, cast

import gymnasium as gym

from pbrl_gym import checks
from pbrl_gym.agents.base import saving
from pbrl_gym.agents.base.conditions import Conditions
from pbrl_gym.agents.base.core import LAST_SEED, S
from pbrl_gym.agents.base.interacting import Interacting
from pbrl_gym.agents.base.learning import Learning
from pbrl_gym.agents.base.predicting import Predicting
from pbrl_gym.agents.base.settings import SignalSettings
from pbrl_gym.agents.base.trainer import Engine
from pbrl_gym.aliases import Keywords, Space
from pbrl_gym.engine.session import SPARE_SLOTS, Session
from pbrl_gym.files import PathLike
from pbrl_gym.spaces.layout import has_channel
from pbrl_gym.storage import model_file
from pbrl_gym.storage.migrations import migrate
from pbrl_gym.storage.model_file import Content, Target, reporting_damage
from pbrl_gym.tasks.access import GivenEnv, attribute, make_env, spaces_of

_SHAPING = "rule", "approximator", "bins", "bounds", "action_bins"
_NOT_SETTINGS = "engine", "verbose", "tensorboard_log"


class Agent(Learning[S], Predicting[S], Interacting[S]):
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

    def __init__(
        self,
        env: GivenEnv,
        *refused: object,
        seed: int | None = None,
        engine: Engine = "auto",
        verbose: int = 0,
        tensorboard_log: PathLike | None = None,
        device: object = "auto",
        **settings: object,
    ) -> None:
        if refused:
            name = type(self).__name__
            raise TypeError(
                f"{name} takes no policy, and only keywords after env: {name}(env, ...)"
            )
        chosen = self._settings_from(settings)
        self.env = made = make_env(env)
        spaces = spaces_of(made)
        if isinstance(chosen, SignalSettings) and has_channel(spaces[0]):
            if chosen.source is not None:
                raise ValueError("the environment's entropy channel is the signal: remove source=")
            chosen = dataclasses.replace(chosen, source=attribute(made, "entropy_source"))
        self._build(spaces, chosen, seed, engine, verbose, tensorboard_log)
        self._attach(made)

    @classmethod
    def _settings_from(cls, keywords: Keywords) -> S:
        return cast(S, cls.Settings.from_keywords(cls.__name__, keywords))

    @classmethod
    def from_spaces(
        cls,
        observation_space: Space,
        action_space: Space,
        *,
        seed: int | None = None,
        **keywords: Any,
    ) -> Self:
        """A model with no environment, for `act` and `observe`. Keywords are the constructor's.

        Example:
            >>> from gymnasium.spaces import Discrete
            >>> from pbrl_gym import PBRL
            >>> model = PBRL.from_spaces(Discrete(1), Discrete(3), seed=0)
            >>> for _ in range(200):
            ...     arm = model.act(0)
            ...     model.observe(0, arm, float(arm == 2), 0, terminated=True)
            >>> int(model.predict(0, deterministic=True)[0])
            2
        """
        for space in observation_space, action_space:
            if not isinstance(space, gym.Space):
                raise TypeError(f"from_spaces takes two Gymnasium spaces, not {space!r:.80}")
        options = _options(keywords)
        model = cls.__new__(cls)
        model._build(
            (observation_space, action_space), cls._settings_from(keywords), seed, **options
        )
        return model

    def set_random_seed(self, seed: int | None = None) -> None:
        """Start the random streams and the signal that `seed` picks, and seed the environment."""
        if seed is None:
            return
        with self._session.lock:
            self._session.require_idle("set_random_seed")
            vars(self)["seed"] = seed = checks.count("seed", seed, 0, LAST_SEED)
            self._session.reseed(seed)
            self._trainer.reseed(seed)
            self._policy = None

    def save(self, path: Target) -> None:
        """Write the model to one zip file, adding ".zip" to a path that lacks it."""
        with self._session.lock:  # training in another thread waits
            content = saving.contents(self, self.conditions)
            try:
                self._try_unpacking(content["memory"])
            except ValueError as error:
                refusal = f"the model was not saved, as it would not load: {error}"
                raise ValueError(refusal) from error
            model_file.write(path, content)

    def _try_unpacking(self, packed: Content) -> None:
        spare, fresh = copy.copy(self), self.make_memory(1, 1 + SPARE_SLOTS)
        learner = dataclasses.replace(self._session.learner, memory=fresh)
        spare._session = Session(learner, None, 0)
        spare.unpack(packed)

    @classmethod
    def load(
        cls,
        path: Target,
        env: "GivenEnv | None" = None,
        device: object = "auto",
        custom_objects: Keywords | None = None,
        print_system_info: bool = False,
        force_reset: bool = True,
        **keywords: object,
    ) -> Self:
        """The model in a file. Training it further with `learn` needs `env`.

        Keywords (or `custom_objects`) are the constructor's, and replace the saved ones, except for
        `rule`, `approximator`, `bins`, `bounds` and `action_bins`. `Agent.load` opens a file of any
        of this package's agents.
        """
        saved = model_file.read(path)
        with reporting_damage(path):
            migrate(saved)
            kind = _class_named(cls, saved["agent"], path)
        model = kind._rebuilt(saved, path, (custom_objects or {}) | keywords)
        if print_system_info:
            print(f"{path} was written by pbrl-gym {saved.get('written_by')}")
        if env is not None:
            model.set_env(env)
        return cast(Self, model)

    @classmethod
    def _rebuilt(cls, saved: Content, path: Target, keywords: Keywords) -> Self:
        options, new_seed = _options(keywords), keywords.pop("seed", None)
        with reporting_damage(path):
            before, seed = cls._settings_from(saved["settings"]).as_dict(), saved["seed"]
            spaces = saved["observation_space"], saved["action_space"]
            assert all(isinstance(space, gym.Space) for space in spaces), "a space is none"
        settings = cls._settings_from(before | keywords)
        for name in _SHAPING:
            if getattr(settings, name, None) != before.get(name):
                raise ValueError(f"{name} cannot change on loading: the saved tables depend on it")
        if isinstance(getattr(settings, "source", None), dict):
            raise ValueError(
                f"{path} was trained on a source class of your own: pass it as source="
            )
        model = cls.__new__(cls)
        model.loading = True
        model._build(spaces, settings, seed, **options)
        del model.loading
        with reporting_damage(path):
            saving.restore(model, saved)
            model._trainer.held = Conditions.unpack(saved["conditions"], model.layout)
        model.set_random_seed(new_seed)
        return model


def _options(keywords: Keywords) -> Keywords:
    """Take out the constructor's keywords that are no settings."""
    keywords.pop("device", None)
    return {name: keywords.pop(name) for name in _NOT_SETTINGS if name in keywords}


def _descendants(kind: type[Agent[S]]) -> Iterator[type[Agent[S]]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _class_named(asked: type[Agent[S]], name: str, path: Target) -> type[Agent[S]]:
    """Only classes that are already loaded: a name in a file imports nothing."""
    if name in (base.__name__ for base in asked.__mro__):
        return asked
    for kind in _descendants(asked):
        if kind.__name__ == name and kind.__module__.startswith("pbrl_gym."):
            return kind
    raise ValueError(f"{path} holds a {name} model, not {asked.__name__}: use {name}.load")
