"""A user's loop, and the agents and tasks that it is tried on."""

from typing import NamedTuple

import gymnasium as gym

from pbrl_gym import PBRL, QLearning
from pbrl_gym.wrappers import EntropyObservation
from tests.agents import test_contract

CASES = test_contract.CASES | {
    "pbrl-box": (PBRL, "Pendulum-v1", {}),
    "q-box": (QLearning, "Pendulum-v1", {"action_bins": 7}),
    "pbrl-masked": (PBRL, "Taxi-v4", {"masked": True}),
    "q-masked": (QLearning, "Taxi-v4", {"masked": True}),
    "pbrl-tuple": (PBRL, "Blackjack-v1", {}),
    "pbrl-entropy": (PBRL, "FrozenLake-v1", {}),
}
SEED = 3


class Transition(NamedTuple):
    observation: object
    action: object
    reward: object
    next_observation: object
    terminated: object
    truncated: object
    next_mask: object = None

    def give(self, model, **masks):
        model.observe(*self[:6], next_action_masks=self.next_mask, **masks)


class Case:
    def __init__(self, name):
        self.name = name
        self.kind, self.task, self.settings = CASES[name]

    def env(self):
        env = gym.make(self.task)
        return EntropyObservation(env) if self.name == "pbrl-entropy" else env

    def on_env(self):
        return self.kind(self.env(), seed=SEED, engine="python", **self.settings)

    def from_spaces(self, seed=SEED):
        """With every setting spelled out, since the paper's rules read some from a CartPole."""
        env, settings = self.env(), self.on_env().settings.as_dict()
        return self.kind.from_spaces(env.observation_space, env.action_space, seed=seed, **settings)


class Loop:
    """Steps an environment with `act` and `observe`, and keeps the transitions."""

    def __init__(self, env, seed=SEED):
        self.env, self.transitions, self.masks = env, [], []
        self.observation, self.info = env.reset(seed=seed)

    def mask(self, model):
        return self.info["action_mask"] if model.masked else None

    def run(self, model, steps, between=lambda model: model):
        """`between` comes after each `act`, and gives the model to go on with."""
        for _ in range(steps):
            self.masks.append(self.mask(model))
            action = model.act(self.observation, self.masks[-1])
            assert self.env.action_space.contains(action)
            model = between(model)
            after, reward, *ends, self.info = self.env.step(action)
            step = Transition(self.observation, action, reward, after, *ends, self.mask(model))
            step.give(model)
            self.transitions.append(step)
            self.observation, self.info = self.env.reset() if any(ends) else (after, self.info)
        return model
