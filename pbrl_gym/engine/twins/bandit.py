"""The package's own bandits."""

from typing import Any, NamedTuple

import numpy as np

from pbrl_gym.engine.twins import arithmetic
from pbrl_gym.engine.twins.base import NoTwin, Twin, parameters
from pbrl_gym.engine.twins.pcg import draw
from pbrl_gym.envs.bandits import payout
from pbrl_gym.jit import kernel

_payout = kernel(payout)
PULLS, CONTEXT, PHASE = range(3)


class World(NamedTuple):
    state: np.ndarray
    generator: np.ndarray
    regret: np.ndarray
    table: np.ndarray
    best: np.ndarray
    switches: np.ndarray
    """The pull that ends each phase."""
    sigma: float
    bernoulli: bool


@kernel
def _reset(w: World, lane: int, observations: np.ndarray) -> None:
    contexts = w.table.shape[1]
    context = int(draw(w.generator, lane) * contexts) if contexts > 1 else 0
    w.state[CONTEXT, lane], observations[0, lane] = context, context


@kernel
def _step(
    w: World, lane: int, action: int, observations: np.ndarray, exact: bool
) -> tuple[float, bool]:
    while w.state[PULLS, lane] >= w.switches[w.state[PHASE, lane]]:
        w.state[PHASE, lane] += 1
    phase, context = w.state[PHASE, lane], w.state[CONTEXT, lane]
    mean = w.table[phase, context, action]
    w.state[PULLS, lane] += 1
    w.regret[lane] += w.best[phase, context] - mean
    observations[0, lane] = context
    u, v = draw(w.generator, lane), draw(w.generator, lane)
    return _payout(mean, w.sigma, w.bernoulli, u, v), True


class Bandit(Twin[World]):
    """The four kinds in `pbrl_gym.envs`."""

    reset, step = staticmethod(_reset), staticmethod(_step)

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        arithmetic.require_rounding()
        arithmetic.require_math()
        table = np.array(env.table, float, order="C")
        shape = len(env.switches) + 1, env.observation_space.n, env.action_space.n
        if table.shape != shape or sorted(env.switches) != list(env.switches):
            raise NoTwin("its table of means does not match its spaces and schedule")
        switches = np.array([*env.switches, np.iinfo(np.int64).max], np.int64)
        (sigma,) = parameters(env, "sigma")
        self._tables = table, table.max(axis=2), switches, sigma, bool(env.bernoulli)

    def world(self, generator: np.ndarray) -> World:
        state = np.zeros((3, generator.shape[1]), np.int64)
        state[PULLS] = self.env.start_pull
        return World(state, generator, np.zeros(generator.shape[1]), *self._tables)

    def load(self, world: World) -> None:
        world.state[:, 0] = self.env.pulls, self.env.context, 0
        world.regret[0] = self.env.total_regret

    def store(self, world: World, action: int | np.float32) -> None:
        self.env.pulls, self.env.context = world.state[:PHASE, 0].tolist()
        self.env.total_regret = float(world.regret[0])
