"""Calling users' callbacks as Stable-Baselines3 does, with or without it installed."""

import time
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np

from pbrl_gym.adapters.infos import slot_info, step_info
from pbrl_gym.agents.base.core import Core, S
from pbrl_gym.agents.base.trainer import Trainer
from pbrl_gym.aliases import Keywords, Member
from pbrl_gym.interop import sb3
from pbrl_gym.tasks.state import step_counts

ROLLOUT = 2048
"""Calls of `on_step` in each rollout, as in PPO. The agents themselves learn at every step."""


def flatten(callback: object) -> Iterator[object]:
    """Each callback in a list or `CallbackList`, in which a None could hide another's False."""
    if isinstance(callback, list | tuple) or sb3.is_callback_list(callback):
        for inner in (
            callback if isinstance(callback, list | tuple) else vars(callback)["callbacks"]
        ):
            yield from flatten(inner)
    elif isinstance(callback, type) or not (callable(callback) or hasattr(callback, "on_step")):
        if callback is not None:
            raise TypeError(
                "callback must be a function of (locals, globals), a Stable-Baselines3 callback "
                f"instance or a list of those, not {callback!r:.60}"
            )
    else:
        yield callback


def _batch_of_one(observation: Member) -> Member:
    if isinstance(observation, dict):
        return {key: _batch_of_one(part) for key, part in observation.items()}
    if isinstance(observation, tuple):
        return tuple(map(_batch_of_one, observation))
    return np.array([observation])


class Callbacks:
    """The callbacks of one `learn` call."""

    def __init__(
        self, model: Core[S], trainer: Trainer, callbacks: list[Any], **arguments: object
    ) -> None:
        driver = trainer.driver
        assert driver is not None
        self._session, self._driver = model.session, driver
        self._objects = [each for each in callbacks if hasattr(each, "on_step")]
        self._callbacks = [(each, hasattr(each, "on_step")) for each in callbacks]
        self._single = isinstance(model.env, gym.Env)
        env = trainer.view() if self._objects else model.env
        self._locals: Keywords = {"self": model, "env": env, "n_steps": 0, **arguments}
        self._step_counts = step_counts((env or model.env) if self._single else model.env)
        self._began = time.time()
        for each in self._objects:
            each.init_callback(model)
        before = self._step_counts()
        self._tell("on_training_start", self._locals, {})
        self._tell("on_rollout_start")
        driver.running &= self._step_counts() == before

    def _tell(self, event: str, *arguments: object) -> None:
        for each in self._objects:
            getattr(each, event)(*arguments)

    def step(
        self,
        observation: Member,
        action: Member,
        reward: Any,
        terminated: Any,
        truncated: Any,
        info: Any,
    ) -> bool:
        """Report a step. False if any callback returned False."""
        found, before = self._locals, self._step_counts()
        if found["n_steps"] == ROLLOUT:
            self._tell("on_rollout_end")
            self._tell("on_rollout_start")
            found["n_steps"] = 0
        if self._single:
            dones, infos = np.array([bool(terminated or truncated)]), [dict(info)]
            infos[0]["TimeLimit.truncated"] = bool(truncated and not terminated)
            if terminated or truncated:
                infos[0]["terminal_observation"] = observation
            observation = _batch_of_one(observation)
            action, reward = _batch_of_one(action), np.array([reward], float)
        else:
            dones = terminated | truncated
            infos = [step_info(slot_info(info, slot)) for slot in range(len(dones))]
        ended = dones.nonzero()[0]
        if len(ended) and not self._driver.monitored:
            episodes = self._session.history.latest(len(ended)).tolist()
            for slot, (total, length) in zip(ended, episodes, strict=True):
                summary = {"r": total, "l": int(length), "t": time.time() - self._began}
                infos[slot].setdefault("episode", summary)
        found.update(new_obs=observation, actions=action, rewards=reward, dones=dones, infos=infos)
        going = True
        for each, is_object in self._callbacks:
            if is_object:
                each.update_locals(found)
            result = each.on_step() if is_object else each(found, {})
            going &= result is not False and result is not np.False_
        found["n_steps"] += 1
        self._driver.moved = self._step_counts() != before
        return going

    def finish(self) -> None:
        """Report the end of training."""
        self._tell("on_rollout_end")
        self._tell("on_training_end")
