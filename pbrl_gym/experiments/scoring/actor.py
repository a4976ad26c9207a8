"""Actions from anything with `predict`: for one episode, or for a batch of them."""

import inspect
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from pbrl_gym.agents import Agent
from pbrl_gym.layout import walk

_KNOWN = ("pbrl_gym.agents.", "stable_baselines3.")
_MAX_TABLE = 2048


def accepts(function: Any, keyword: str) -> bool:
    """Whether `function` can be called with this keyword."""
    found = inspect.signature(function).parameters
    return keyword in found or any(each.kind is each.VAR_KEYWORD for each in found.values())


def stacked(space: gym.Space[Any], items: Sequence[Any]) -> Any:
    """Members of `space` as one batch, as a vector environment gives them."""
    empty: Any = create_empty_array(space, len(items))
    try:
        return concatenate(space, items, empty)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{items[0]!r:.60} or another does not fit {space}: {error}") from error


def unstacked(space: gym.Space[Any], batch: Any) -> list[Any]:
    """The members of a batch, as a single environment takes and gives them."""
    if isinstance(space, gym.spaces.Discrete) and space.dtype == np.int64:
        return np.asarray(batch).tolist()
    if space.shape is not None:
        return list(batch)
    return list(iterate(batch_space(space), batch))


class Actor:
    """Calls `model.predict` on whole batches where it takes them, and else episode by episode.

    Observations pass through the `VecNormalize` that the model was trained on, if any, unless they
    are already `normalised`.
    """

    def __init__(
        self, model: Any, env: gym.Env[Any, Any], deterministic: bool, normalised: bool = False
    ) -> None:
        if isinstance(model, type) or not callable(getattr(model, "predict", None)):
            raise TypeError(f"model must be an object with a predict method, not {model!r:.80}")
        self._call = model.predict
        self._observations: Any = env.observation_space
        self._actions: Any = env.action_space
        takes_it = accepts(model.predict, "deterministic")
        self._keywords = {"deterministic": bool(deterministic)} if takes_it else {}
        self._is_ours = getattr(model.predict, "__func__", None) is Agent.predict
        self._normalizer = None
        if self._is_ours and not normalised:
            self._call = model.predict_original  # right when loaded, too
        elif not normalised:
            self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        known = str(getattr(model.predict, "__module__", "")).startswith(_KNOWN)
        self._batched = True if self._is_ours else None
        self._states: dict[int, Any] = {}
        self._table = None
        space: Any = self._observations
        # Where a greedy action is known to depend on the observation alone, ask once for each.
        few = type(space) is gym.spaces.Discrete and space.n <= _MAX_TABLE
        if known and deterministic and few and (self._is_ours or self._takes_batches(space.start)):
            self._table = self._checked(self._predict(space.start + np.arange(space.n))[0])

    @property
    def gains_from_batches(self) -> bool:
        """Whether one call for many observations is known to save more than stepping costs."""
        return bool(self._batched) and not self._is_ours and self._table is None

    def restart(self) -> None:
        """Forget a recurrent policy's states: new episodes begin."""
        self._states.clear()

    def one(self, observation: Any) -> Any:
        """The action for one episode's observation, as its environment takes it."""
        if self._is_ours:
            action = self._call(observation, **self._keywords)[0]
            if action.shape == self._actions.shape:
                return int(action) if action.dtype == np.int64 else action
        batch = self(np.zeros(1, int), stacked(self._observations, [observation]))
        return unstacked(self._actions, batch)[0]

    def __call__(self, lanes: np.ndarray, observations: Any) -> Any:
        """A batch of actions for the episodes in `lanes`."""
        if self._table is not None:
            rows = observations - self._observations.start
            if 0 <= rows.min() <= rows.max() < len(self._table):
                return self._table[rows]
        if self._batched is None:
            self._batched = self._takes_batches(unstacked(self._observations, observations)[0])
        if self._batched:
            return self._checked(self._predict(observations)[0])
        actions = []
        each = unstacked(self._observations, observations)
        for lane, observation in zip(lanes.tolist(), each, strict=True):
            action, self._states[lane] = self._predict(observation, self._states.get(lane))
            actions.append(action)
        if self._actions.shape is None:
            return stacked(self._actions, actions)
        return self._checked(np.reshape(actions, (len(lanes), *self._actions.shape)))

    def _predict(self, observation: Any, state: Any = None) -> tuple[Any, Any]:
        if self._normalizer is not None:
            observation = self._normalizer.normalize_obs(observation)
        keywords = self._keywords if state is None else self._keywords | {"state": state}
        result = self._call(observation, **keywords)
        return result if isinstance(result, tuple) and len(result) == 2 else (result, None)

    def _takes_batches(self, observation: Any) -> bool:
        # A size that no axis has, so that a batch cannot pass for one observation.
        axes = {size for _, leaf in walk(self._observations) for size in leaf.shape or ()}
        axes.add(int(getattr(self._actions, "n", 0)))
        size = next(size for size in range(2, len(axes) + 3) if size not in axes)
        with suppress(Exception):  # a fault of another kind comes back with one observation
            actions, state = self._predict(stacked(self._observations, [observation] * size))
            return state is None and np.shape(actions) == (size, *self._actions.shape)
        return False

    def _checked(self, actions: Any) -> np.ndarray:
        actions, space = np.asarray(actions), self._actions
        if not isinstance(space, gym.spaces.Discrete):
            return actions
        valid = (actions >= space.start) & (actions < space.start + space.n)
        if actions.dtype.kind == "f":
            valid &= actions == np.floor(actions)
        if not valid.all():
            raise ValueError(
                f"predict gave the action {actions[~valid][0]}, which is not in {space}"
            )
        return actions.astype(space.dtype, copy=False)
