"""Actions from anything with `predict`: for one episode, or for a batch of them."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym.agents import Agent
from pbrl_gym.aliases import Env, Keywords, Member, Space
from pbrl_gym.interop import sb3
from pbrl_gym.spaces.batches import stacked, unstacked
from pbrl_gym.spaces.nested import walk

_MAX_TABLE = 2048


def accepts(function: Callable[..., object], keyword: str) -> bool:
    """Whether `function` can be called with this keyword."""
    found = inspect.signature(function).parameters
    return keyword in found or any(each.kind is each.VAR_KEYWORD for each in found.values())


class Actor:
    """Calls `model.predict` on whole batches where it takes them, and else episode by episode.

    Observations pass through the `VecNormalize` that the model was trained on, if any, unless they
    are already `normalised`.

    Attributes:
        needs_masks: Whether the model is one of ours with `masked=True`.
        takes_masks: Whether it is that, or another's whose `predict` names `action_masks`.
    """

    def __init__(self, model: Any, env: Env, deterministic: bool, normalised: bool = False) -> None:
        if isinstance(model, type) or not callable(getattr(model, "predict", None)):
            raise TypeError(f"model must be an object with a predict method, not {model!r:.80}")
        self._call = model.predict
        self._observations, self._actions = env.observation_space, env.action_space
        takes_it = accepts(model.predict, "deterministic")
        self._keywords: Keywords = {"deterministic": bool(deterministic)} if takes_it else {}
        self.needs_masks = isinstance(model, Agent) and model.masked
        names_masks = "action_masks" in inspect.signature(model.predict).parameters
        self.takes_masks = self.needs_masks if isinstance(model, Agent) else names_masks
        self._is_ours = getattr(model.predict, "__func__", None) is Agent.predict
        self._normalizer = None
        if self._is_ours and not normalised:
            self._call = model.predict_original  # right when loaded, too
        elif not normalised:
            self._normalizer = getattr(model, "get_vec_normalize_env", lambda: None)()
        self._batched = True if self._is_ours else None
        self._states: dict[int, object] = {}
        known = self._is_ours or sb3.is_its_own(model.predict)
        self._table = self._action_table() if known and deterministic else None

    def _action_table(self) -> np.ndarray | None:
        """The greedy action for each of a few states, where it depends on the state alone."""
        space = self._observations
        if type(space) is not gym.spaces.Discrete or space.n > _MAX_TABLE or self.takes_masks:
            return None
        if self._actions.shape is None or not (self._is_ours or self._takes_batches(space.start)):
            return None
        return np.asarray(self._checked(self._predict(space.start + np.arange(space.n))[0]))

    @property
    def gains_from_batches(self) -> bool:
        """Whether one call for many observations is known to save more than stepping costs."""
        return bool(self._batched) and not self._is_ours and self._table is None

    def restart(self) -> None:
        """Forget a recurrent policy's states: new episodes begin."""
        self._states.clear()

    def one(self, observation: Member, mask: Member | None = None) -> Member:
        """The action for one episode's observation, as its environment takes it."""
        if self._is_ours and self._actions.shape is not None:
            action = self._call(observation, action_masks=mask, **self._keywords)[0]
            if action.shape == self._actions.shape:
                return int(action) if type(action) is np.int64 else action
        masks = None if mask is None else np.asarray(mask)[None] if not self._is_ours else mask
        batch = self(np.zeros(1, int), stacked(self._observations, [observation]), masks)
        return unstacked(self._actions, batch)[0]

    def __call__(self, lanes: np.ndarray, observations: Member, masks: Any = None) -> Member:
        """A batch of actions for the episodes in `lanes`, each under its mask if there are any."""
        if self._table is not None and isinstance(self._observations, gym.spaces.Discrete):
            rows = np.asarray(observations) - self._observations.start
            if 0 <= rows.min() <= rows.max() < len(self._table):
                return self._table[rows]
        if self._batched is None:
            first = unstacked(self._observations, observations)[0]
            self._batched = self._takes_batches(first, None if masks is None else masks[0])
        if self._batched:
            return self._checked(self._predict(observations, None, masks)[0])
        actions = []
        each = unstacked(self._observations, observations)
        for row, (lane, observation) in enumerate(zip(lanes.tolist(), each, strict=True)):
            mask = None if masks is None else masks[row]
            action, self._states[lane] = self._predict(observation, self._states.get(lane), mask)
            actions.append(action)
        if self._actions.shape is None:
            return stacked(self._actions, actions)
        return self._checked(np.reshape(actions, (len(lanes), *self._actions.shape)))

    def _predict(
        self, observation: Member, state: object = None, masks: Member | None = None
    ) -> tuple[Any, object]:
        if self._normalizer is not None:
            observation = self._normalizer.normalize_obs(observation)
        given = {"state": state, "action_masks": masks}
        keywords = self._keywords | {name: each for name, each in given.items() if each is not None}
        result = self._call(observation, **keywords)
        return result if isinstance(result, tuple) and len(result) == 2 else (result, None)

    def _takes_batches(self, observation: Member, mask: np.ndarray | None = None) -> bool:
        # A size that no axis has, so that a batch cannot pass for one observation.
        axes = {size for _, leaf in walk(self._observations) for size in leaf.shape or ()}
        axes.add(int(getattr(self._actions, "n", 0) if not self._actions.shape else 0))
        size = next(size for size in range(2, len(axes) + 3) if size not in axes)
        with suppress(Exception):  # a fault of another kind comes back with one observation
            batch = stacked(self._observations, [observation] * size)
            actions, state = self._predict(batch, None, None if mask is None else [mask] * size)
            shape = self._actions.shape
            return state is None and shape is not None and np.shape(actions) == (size, *shape)
        return False

    def _checked(self, actions: Member) -> Member:
        """A batch of actions in their space's type. Kernels do not check a `Discrete` one."""
        space: Space = self._actions
        if space.shape is None:
            return actions
        array = np.asarray(actions)
        if isinstance(space, gym.spaces.Discrete):
            valid = (array >= space.start) & (array < int(space.start) + int(space.n))
            if array.dtype.kind == "f":
                valid &= array == np.floor(array)
        else:
            valid = np.isfinite(array)
        if not valid.all():
            raise ValueError(f"predict gave the action {array[~valid][0]}, which is not in {space}")
        return array.astype(space.dtype, copy=False)
