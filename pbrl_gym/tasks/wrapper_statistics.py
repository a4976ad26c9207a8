"""What an environment's wrappers have learned in training, such as running means.

A model is only right on observations like those that it trained on. So these numbers are saved with
it, and are put into the wrappers of an environment that scores it.
"""

import copy
from collections.abc import Iterator
from contextlib import suppress
from types import ModuleType
from typing import TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import VectorWrapper
from gymnasium.wrappers import NormalizeObservation

from pbrl_gym.adapters.layers import layers, wrappers
from pbrl_gym.aliases import Env, Info, Keywords, Member, Wrapper
from pbrl_gym.interop import sb3
from pbrl_gym.tasks.access import EnvOrVector, attribute, members

_NORMALIZER = "NormalizeObservation"
_LIBRARIES = "gymnasium.", "pbrl_gym."
_MOST_NUMBERS = 100_000  # in one array: a larger one is data, and no statistic
_DEPTH = 3
_PROBE_STEPS = 3

Number = int | float | np.generic | np.ndarray


class Statistics(TypedDict):
    """One wrapper's numbers."""

    wrapper: str
    numbers: dict[str, Number]
    """By their paths, such as "obs_rms.mean"."""
    outermost: bool
    """Whether the model is known to have seen this wrapper's observations unchanged."""


def statistics_of(env: EnvOrVector) -> list[Statistics]:
    """The numbers of each wrapper that may learn, from the outside in; of a vector, the first's."""
    found, outermost = list[Statistics](), True
    for wrapper in _stacks(env)[0]:
        name = type(wrapper).__name__
        if name == _NORMALIZER or _is_users(wrapper):
            numbers = copy.deepcopy(dict(_numbers(wrapper)))
            found.append({"wrapper": name, "numbers": numbers, "outermost": outermost})
        outermost &= not _may_change_observations(wrapper)
    if not members(env) and (running := attribute(env, "obs_rms")) is not None:
        numbers = {f"obs_rms.{path}": value for path, value in _numbers(running)}
        found.append({"wrapper": _NORMALIZER, "numbers": numbers, "outermost": False})
    return found


def restore_normalizers(statistics: list[Statistics], env: EnvOrVector) -> None:
    """Give the saved statistics to each `NormalizeObservation` of `env` that has seen nothing."""
    saved = [each for each in statistics if each["wrapper"] == _NORMALIZER]
    for stack in _stacks(env) if saved else ():
        normalizers = [each for each in stack if type(each).__name__ == _NORMALIZER]
        for wrapper, each in zip(normalizers, saved, strict=False):
            if vars(wrapper)["obs_rms"].count < 1:
                _put_running_mean(wrapper, each)


def with_normalizer(statistics: list[Statistics], env: Env) -> Env:
    """`env`, under a `NormalizeObservation` if the model saw one's output and `env` has none."""
    wanted = [each for each in statistics if each["wrapper"] == _NORMALIZER]
    missing = len(wanted) - sum("obs_rms" in vars(layer) for layer in layers(env))
    if missing <= 0:
        return env
    shape = np.shape(wanted[0]["numbers"]["obs_rms.mean"])
    if missing > 1 or not wanted[0]["outermost"] or shape != env.observation_space.shape:
        raise ValueError(
            f"the model trained under {_NORMALIZER}: score it on an environment with the wrappers "
            "that it trained under"
        )
    return NormalizeObservation(env)


def adopt(statistics: list[Statistics], env: Env) -> None:
    """Put what was learned into the matching wrappers of `env`, and stop a normaliser there."""
    waiting = list(statistics)
    for wrapper in layers(env):
        match = next((each for each in waiting if each["wrapper"] == type(wrapper).__name__), None)
        if match is None:
            continue
        waiting = [each for each in waiting if each is not match]
        if isinstance(wrapper, NormalizeObservation):
            _put_running_mean(wrapper, match)
            wrapper.update_running_mean = False
        elif match["numbers"] and isinstance(wrapper, gym.Wrapper):
            for path in _learned_paths(wrapper) & match["numbers"].keys():
                _put(wrapper, path, match["numbers"][path])


def _stacks(env: EnvOrVector) -> list[list[Wrapper | VectorWrapper]]:
    """For each environment in this process, the wrappers that its observations pass through."""
    shared = [] if isinstance(env, gym.Env) else list(wrappers(env))
    return [shared + list(wrappers(member)) for member in members(env)] or [shared]


def _is_users(wrapper: object) -> bool:
    kind = type(wrapper)
    return not (kind.__module__.startswith(_LIBRARIES) or sb3.is_its_own(kind))


def _may_change_observations(wrapper: Wrapper | VectorWrapper) -> bool:
    stock = gym.ObservationWrapper, gym.vector.VectorObservationWrapper
    return isinstance(wrapper, stock) or wrapper.observation_space != wrapper.env.observation_space


def _attributes(owner: object) -> dict[str, object]:
    return owner if isinstance(owner, dict) else getattr(owner, "__dict__", {})


def _numbers(owner: object, depth: int = _DEPTH) -> Iterator[tuple[str, Number]]:
    """Each number or array among the attributes of `owner`, or of the plain objects there."""
    skipped = gym.Env, gym.vector.VectorEnv, gym.Space, EnvSpec, ModuleType, type
    for name, value in _attributes(owner).items():
        if not (isinstance(name, str) and name.isidentifier()):
            continue
        if isinstance(value, int | float | np.generic | np.ndarray):
            if np.asarray(value).dtype.kind in "biuf" and np.size(value) <= _MOST_NUMBERS:
                yield name, value
        elif depth > 1 and not isinstance(value, skipped):
            yield from ((f"{name}.{path}", each) for path, each in _numbers(value, depth - 1))


def _put(owner: object, path: str, value: Number) -> None:
    *parents, name = path.split(".")
    for parent in parents:
        owner = _attributes(owner).get(parent)
    _attributes(owner)[name] = copy.copy(value)


def _put_running_mean(wrapper: object, statistics: Statistics) -> None:
    numbers = statistics["numbers"]
    if np.shape(numbers["obs_rms.mean"]) != vars(wrapper)["obs_rms"].mean.shape:
        raise ValueError(f"the model trained under a {_NORMALIZER} of another shape")
    for path in numbers.keys() & {"obs_rms.mean", "obs_rms.var", "obs_rms.count", "epsilon"}:
        _put(wrapper, path, numbers[path])


class _Samples(Wrapper):
    """Shows the same few observations in every episode, and never moves the environment."""

    def __init__(self, env: Env, seed: int) -> None:
        super().__init__(env)
        self._space, self._seed = copy.deepcopy(env.observation_space), seed

    def reset(
        self, *, seed: int | None = None, options: Keywords | None = None
    ) -> tuple[Member, Info]:
        self._space.seed(self._seed)
        return self._space.sample(), {}

    def step(self, action: object) -> tuple[Member, float, bool, bool, Info]:
        return self._space.sample(), 0.0, False, False, {}


def _trial(wrapper: Wrapper, seed: int) -> tuple[bool, dict[str, Number]]:
    """Whether a copy of `wrapper` shows one episode alike twice, and the copy's numbers then."""
    probe = copy.deepcopy(wrapper, {id(wrapper.env): _Samples(wrapper.env, seed)})
    actions = copy.deepcopy(wrapper.action_space)
    actions.seed(0)
    action, episodes = actions.sample(), []
    for _ in range(2):
        shown = [copy.deepcopy(probe.reset()[0])]
        shown += [copy.deepcopy(probe.step(action)[0]) for _ in range(_PROBE_STEPS)]
        episodes.append(tuple(shown))
    return data_equivalence(episodes[0], episodes[1], exact=True), dict(_numbers(probe))


def _changed(before: dict[str, Number], after: dict[str, Number]) -> set[str]:
    return {path for path in after if not np.array_equal(before.get(path, ()), after[path])}


def _learned_paths(wrapper: Wrapper) -> set[str]:
    """The numbers that change as `wrapper` runs, if it learns from the observations that it sees.

    The others are its settings, in which scoring may rightly differ from training.
    """
    with suppress(Exception):  # one that cannot run without its environment is left as it is
        repeats, numbers = _trial(wrapper, 0)
        if not repeats and _changed(numbers, _trial(wrapper, 1)[1]):
            return _changed(dict(_numbers(wrapper)), numbers)
    return set()
