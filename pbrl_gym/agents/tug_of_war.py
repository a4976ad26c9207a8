"""The tug-of-war bandit solver: a tree of thresholds, each compared with a level of a signal."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.settings import SignalSettings
from pbrl_gym.engine import Rule, Step, Turn, kernel, level
from pbrl_gym.sources.base import LEVELS

ADJUSTER, THRESHOLD, VISITS, SQUARES, WEIGHT, _, MEAN, _ = range(8)


@dataclass(frozen=True, kw_only=True)
class TugOfWarSettings(SignalSettings):
    """Settings of `TugOfWar`."""

    alpha: float = 0.999
    gain: float = 0.3
    floor: float = 0.02


class Memory(NamedTuple):
    nodes: np.ndarray
    quantiles: np.ndarray
    alpha: float
    gain: float
    limit: float


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    low, n, depth = 0, m.nodes.shape[2] + 1, 0
    while n > 1:
        half = n // 2
        if level(turn, depth) > m.nodes[turn.lane, state, low + half - 1, THRESHOLD]:
            n = half
        else:
            low, n = low + half, n - half
        depth += 1
    return low


@kernel
def _update(m: Memory, turn: Turn, step: Step) -> None:
    low, n = 0, m.nodes.shape[2] + 1
    while n > 1:
        half = n // 2
        node, side = m.nodes[turn.lane, step.state, low + half - 1], int(step.action >= low + half)
        node[WEIGHT] *= m.alpha
        node[WEIGHT + 1] *= m.alpha
        node[WEIGHT + side] += 1
        node[MEAN + side] += (step.reward - node[MEAN + side]) / node[WEIGHT + side]
        if node[WEIGHT] and node[WEIGHT + 1]:
            excess = step.reward - (node[MEAN] + node[MEAN + 1]) / 2
            node[VISITS] = m.alpha * node[VISITS] + 1
            node[SQUARES] += (excess * excess - node[SQUARES]) / node[VISITS]
            pull = excess / math.sqrt(node[SQUARES]) if node[SQUARES] > 0 else 0.0
            moved = m.alpha * node[ADJUSTER] + (1 - 2 * side) * pull * m.gain / half
            node[ADJUSTER] = min(m.limit, max(-m.limit, moved))
            upper = 1 / (1 + math.exp(node[ADJUSTER]) * half / (n - half))
            node[THRESHOLD] = m.quantiles[int(upper * 4096)]
        low, n = (low + half, n - half) if side else (low, half)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    for action in range(len(out)):
        low, n, out[action] = 0, len(out), 1.0
        while n > 1:
            half = n // 2
            upper = 1 / (
                1
                + math.exp(m.nodes[turn.lane, state, low + half - 1, ADJUSTER]) * half / (n - half)
            )
            side = action >= low + half
            out[action] *= upper if side else 1 - upper
            low, n = (low + half, n - half) if side else (low, half)


class TugOfWar(Agent):
    """The tug-of-war solver. See `TugOfWarSettings` for its keywords and `Agent` for the rest."""

    Settings = TugOfWarSettings

    def configure(self, settings: TugOfWarSettings) -> TugOfWarSettings:
        checks.number("alpha", settings.alpha, 0, 1, strict=True)
        return settings

    def make_rule(self) -> Rule:
        return Rule(_choose, _update, _values, one_step=True)

    def make_memory(self, lanes: int, slots: int) -> Memory:
        s = self.settings
        below = s.source.distribution().cumsum()
        quantiles = LEVELS[np.abs(below - np.linspace(0, 1, 4097)[:, None]).argmin(axis=1)]
        nodes = np.zeros((lanes, self.n_states, self.n_actions - 1, 8))
        spans = [(0, self.n_actions)]
        for low, n in spans:
            if n > 1:
                nodes[:, :, low + n // 2 - 1, THRESHOLD] = quantiles[int(4096 * (n - n // 2) / n)]
                spans += [(low, n // 2), (low + n // 2, n - n // 2)]
        limit = math.log(max(1, (self.n_actions - 1).bit_length()) / s.floor)
        return Memory(nodes, quantiles, float(s.alpha), float(s.gain), limit)
