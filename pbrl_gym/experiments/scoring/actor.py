"""Actions for a batch of episodes from anything with `predict`."""

import inspect
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym.agents import Agent
from pbrl_gym.experiments.scoring.episode_batch import stacked, unstacked
from pbrl_gym.layout import walk

_KNOWN = ("pbrl_gym.agents.", "stable_baselines3.")
_MAX_TABLE = 2048


def accepts(function: Any, keyword: str) -> bool:
    """Whether `function` can be called with this keyword."""
    found = inspect.signature(function).parameters
    return keyword in found or any(each.kind is each.VAR_KEYWORD for each in found.values())


class Actor:
    """Calls `model.predict` on whole batches where it takes them, and else episode by episode.

    Observations pass through the `VecNormalize` that the model was trained on, if any.
    """

    def __init__(self, model: Any, env: gym.Env[Any, Any], deterministic: bool) -> None:
        if isinstance(model, type) or not callable(getattr(model, "predict", None)):
            raise TypeError(f"model must be an object with a predict method, not {model!r:.80}")
        self._call = model.predict
        self._observations: Any = env.observation_space
        self._actions: Any = env.action_space
        takes_it = accepts(model.predict, "deterministic")
        self._keywords = {"deterministic": bool(deterministic)} if takes_it else {}
        self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        if getattr(model.predict, "__func__", None) is Agent.predict:
            self._call, self._normalizer = model.predict_original, None  # right when loaded, too
        known = str(getattr(model.predict, "__module__", "")).startswith(_KNOWN)
        self._batched = True if known else None
        self._states: dict[int, Any] = {}
        self._table = None
        space = self._observations
        # Where a greedy action is known to depend on the observation alone, ask once for each.
        if known and deterministic and type(space) is gym.spaces.Discrete and space.n <= _MAX_TABLE:
            self._table = self._checked(self._predict(space.start + np.arange(space.n))[0])

    def restart(self) -> None:
        """Forget a recurrent policy's states: new episodes begin."""
        self._states.clear()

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
        return actions.astype(np.int64, copy=False)
