"""PBRL as published: Urushibara et al., equations (1) and (2) and table 1(a).

The paper's Action 1 is index 0, so its (-1)^a is -1 for index 0 and +1 for index 1.
"""

import math
from typing import NamedTuple

import numpy as np

from pbrl_gym.agents.pbrl.form import Form
from pbrl_gym.agents.published import LANES, has_failed
from pbrl_gym.agents.thresholds.quantiles import odds_above
from pbrl_gym.engine import Rule, Step, Turn, kernel, level
from pbrl_gym.sources.base import CENTRE, level_shares
from pbrl_gym.storage.model_file import Content, copy_into

TABLE_1A = {
    "chaos": {"delta_th": 1.767, "penalty": 301.3, "gamma": 0.6774},
    "normal": {"delta_th": 2.151, "penalty": 366.8, "gamma": 0.6774},
    "uniform": {"delta_th": 4.881, "penalty": 832.5, "gamma": 0.6774},
}
MAX_TRAIL = 2**16
_SIGN = np.array([-1.0, 1.0])


class Memory(NamedTuple):
    thresholds: np.ndarray
    trail: np.ndarray
    """Each slot's latest steps, as 2 * state + action, in a ring whose size is a power of two."""
    delta_th: float
    penalty: float
    gamma: float
    by_reward: bool


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    """Action 1 if the signal is above the state's threshold, and otherwise Action 2."""
    return 0 if level(turn, 0) > m.thresholds[turn.lane, state] else 1


@kernel
def _update(m: Memory, turn: Turn, step: Step) -> None:
    ring = m.trail.shape[1] - 1
    m.trail[turn.slot, step.t & ring] = 2 * step.state + step.action
    if not has_failed(step, m.by_reward):
        # (1) TH ← TH + (-1)^a ΔTH
        m.thresholds[turn.lane, step.state] += _SIGN[step.action] * m.delta_th
        return
    # (2) TH(t') ← TH(t') - (-1)^a(t') A₀ γ^(t - t'), for each step t' of the episode
    size = m.penalty
    for back in range(min(step.t, ring) + 1):
        past = m.trail[turn.slot, (step.t - back) & ring]
        m.thresholds[turn.lane, past >> 1] -= _SIGN[past & 1] * size
        size *= m.gamma


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    """Greedy is the choice that the centre level would make."""
    out[0] = m.thresholds[turn.lane, state] < CENTRE
    out[1] = 1 - out[0]


class PaperForm(Form[Memory]):
    """One threshold for each state, moved by successes and failures."""

    rule = Rule(_choose, _update, _values, scratch=("trail",), lanes=LANES)

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """Thresholds of zero. The trail reaches back until γ^k is below rounding error."""
        delta_th, penalty, gamma = self.settings.numbers("delta_th", "penalty", "gamma")
        reach = 64 / -math.log2(gamma) if 0 < gamma < 1 else gamma * MAX_TRAIL
        trail = np.zeros((slots, min(MAX_TRAIL, 1 << int(reach).bit_length())), np.int32)
        by_reward = self.settings.failure == "negative_reward"
        return Memory(np.zeros((lanes, states)), trail, delta_th, penalty, gamma, by_reward)

    def thresholds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.where(states < 0, 0, memory.thresholds[0, states])[:, None]

    def odds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        shares = level_shares(self.settings.signal)
        first = odds_above(shares, self.thresholds(memory, states, values))
        return np.hstack([first, 1 - first])

    def table(self, memory: Memory) -> np.ndarray:
        return memory.thresholds[0, :, None]

    def pack(self, memory: Memory) -> Content:
        return {"thresholds": memory.thresholds}

    def unpack(self, memory: Memory, saved: Content) -> None:
        copy_into(memory.thresholds, saved["thresholds"], "thresholds")
