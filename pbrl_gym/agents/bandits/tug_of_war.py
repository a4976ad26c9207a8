"""The tug-of-war bandit solver: a tree of thresholds, each compared with a level of a signal.

The tree is Naruse et al.'s (2018). Each node has a *threshold adjuster* that a win pulls towards
the half that was taken and a loss pushes away. How rewards become pulls is ours: see `_tug`.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.base import Agent
from pbrl_gym.agents.base.settings import SignalSettings
from pbrl_gym.agents.thresholds import schedule, tree
from pbrl_gym.agents.thresholds.quantiles import MAX_LEAD, alternates, quantiles_of
from pbrl_gym.agents.thresholds.schedule import number_decision
from pbrl_gym.agents.thresholds.tree import takes_lower
from pbrl_gym.aliases import Member
from pbrl_gym.engine import Rule, Step, Turn, kernel
from pbrl_gym.engine.reward_range import NEAR
from pbrl_gym.sources import Source
from pbrl_gym.storage.model_file import Content

MAX_CELLS = 5_000_000
"""The most contexts times arms: each takes 64 bytes."""

# A node's entries. WEIGHT and MEAN have two each: the lower half's, then the upper half's. SQUARE
# is the mean squared excess over VISITS, and LAST the context's pull count at the last visit.
ADJUSTER, VISITS, SQUARE, LAST, WEIGHT, MEAN, ENTRIES = 0, 1, 2, 3, 4, 6, 8


@dataclass(frozen=True, kw_only=True)
class TugOfWarSettings(SignalSettings):
    """Settings of `TugOfWar`.

    Attributes:
        alpha: What a node keeps of its adjuster and statistics at each visit. 1 never forgets.
        learning_rate: The log-odds by which a typical reward moves a node over two arms.
    """

    alpha: float = 0.999
    learning_rate: float = 0.15


class Memory(NamedTuple):
    nodes: np.ndarray
    """(lanes, contexts, arms - 1, entries). Node k lies between arms k and k + 1."""
    repeats: np.ndarray
    quantiles: np.ndarray
    alpha: float
    learning_rate: float


@kernel
def _choose(m: Memory, turn: Turn, state: int) -> int:
    """At each node, a level above the threshold takes the lower half."""
    start, stop, depth = 0, m.nodes.shape[2] + 1, 0
    number = 0
    if alternates(m.quantiles) and stop > 1:
        pulls = int(m.nodes[turn.lane, state, stop // 2 - 1, LAST])  # every pull visits the root
        number = number_decision(m.repeats, turn, state, pulls, pulls)
    while stop - start > 1:
        middle = (start + stop) // 2
        lead = m.nodes[turn.lane, state, middle - 1, ADJUSTER]
        lower = takes_lower(m.quantiles, turn, lead, (start, middle, stop, depth), state, number)
        start, stop = (start, middle) if lower else (middle, stop)
        depth += 1
    return start


@kernel
def _tug(node: np.ndarray, half: int, reward: float, decay: float) -> float:
    """The reward's excess over the midpoint of the halves' means, in units of its typical size.

    With rewards of 0 and 1, a loss so weighs Ω = (P₀ + P₁)/(2 - P₀ - P₁) wins.
    """
    node[WEIGHT] *= decay
    node[WEIGHT + 1] *= decay
    node[WEIGHT + half] += 1
    node[MEAN + half] += (reward - node[MEAN + half]) / node[WEIGHT + half]
    if node[VISITS] == 0 and node[WEIGHT + 1 - half] == 0:  # nothing to compare with yet
        return 0.0
    excess = reward - (node[MEAN] + node[MEAN + 1]) / 2
    node[VISITS] = decay * node[VISITS] + 1
    node[SQUARE] += (excess * excess - node[SQUARE]) / node[VISITS]
    return excess / math.sqrt(node[SQUARE]) if 0 < node[SQUARE] < math.inf else 0.0


@kernel
def _update(m: Memory, turn: Turn, step: Step) -> None:
    """TA ← α TA ± tug, at each node on the way to the arm."""
    nodes = m.nodes[turn.lane, step.state]
    start, stop, arms = 0, len(nodes) + 1, len(nodes) + 1
    now = nodes[arms // 2 - 1, LAST] + 1 if arms > 1 else 0.0
    while stop - start > 1:
        middle = (start + stop) // 2
        node, half = nodes[middle - 1], int(step.action >= middle)
        # A neglected node forgets as if it had had its even share of the pulls. Otherwise it would
        # go on hiding an arm that has since become the best.
        due = (now - node[LAST]) * (stop - start) / arms
        decay = m.alpha**due if due > 1 else m.alpha
        # High nodes move slowly, so that they compare halves which have found their good arms.
        rate = m.learning_rate / math.sqrt(middle - start)
        pull = (1 - 2 * half) * rate * _tug(node, half, step.reward, decay)
        node[ADJUSTER] = max(-MAX_LEAD, min(MAX_LEAD, decay * node[ADJUSTER] + pull))
        node[LAST] = now
        start, stop = (middle, stop) if half else (start, middle)


@kernel
def _values(m: Memory, turn: Turn, state: int, out: np.ndarray) -> None:
    """Minus the adjusters that pull against each arm: the one that all of them favour scores 0."""
    for arm in range(len(out)):
        start, stop, against = 0, len(out), 0.0
        while stop - start > 1:
            middle = (start + stop) // 2
            lead = m.nodes[turn.lane, state, middle - 1, ADJUSTER]
            against += min(0.0, lead if arm < middle else -lead)
            start, stop = (start, middle) if arm < middle else (middle, stop)
        out[arm] = against


class TugOfWar(Agent[TugOfWarSettings]):
    """The tug-of-war solver. See `TugOfWarSettings` for its keywords and `Agent` for the rest.

    Example:
        >>> model = TugOfWar("pbrl_gym/BernoulliBandit-v0", seed=0).learn(2_000)
        >>> int(model.predict(0, deterministic=True)[0]), model.thresholds.shape
        (1, (1, 3))
    """

    Settings = TugOfWarSettings
    source: Source
    alpha: float
    learning_rate: float

    def configure(self, settings: TugOfWarSettings) -> TugOfWarSettings:
        checks.number("alpha", settings.alpha, 0, 1, strict=True)
        checks.number("learning_rate", settings.learning_rate, 0, 1e6, strict=True)
        return settings

    def make_rule(self) -> Rule:
        return Rule(_choose, _update, _values, scratch=("repeats",), one_step=True, gain_reach=NEAR)

    def make_memory(self, lanes: int, slots: int) -> Memory:
        s, arms = self.settings, self.n_actions
        checks.count("contexts times arms", self.n_states * arms, 0, MAX_CELLS)
        nodes = np.zeros((lanes, self.n_states, arms - 1, ENTRIES))
        quantiles = quantiles_of(s.signal)
        repeats = schedule.make_repeats(quantiles, slots, self.n_states)
        return Memory(nodes, repeats, quantiles, float(s.alpha), float(s.learning_rate))

    def pack(self) -> Content:
        return {"nodes": self.memory.nodes}

    def odds(self, rows: np.ndarray, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        return tree.odds(self.memory.quantiles, self._tree(), self._leads(states), self.n_actions)

    def _tree(self) -> np.ndarray:
        """One tree over all the arms, which are the joint actions."""
        return tree.joint_tree((self.n_actions,))

    def _leads(self, states: np.ndarray) -> np.ndarray:
        middles = self._tree()[:, tree.MIDDLE]
        return self.memory.nodes[0, states[:, None], middles - 1, ADJUSTER]

    def _thresholds(self, states: np.ndarray) -> np.ndarray:
        m = self.memory
        # The root has the latest visit, and a single arm has no root.
        pulls = m.nodes[0, states, :, LAST].max(axis=1, initial=0)
        numbers = schedule.next_numbers(m.repeats, states, pulls, pulls)
        return tree.thresholds(m.quantiles, self._tree(), self._leads(states), states, numbers)

    @property
    def thresholds(self) -> np.ndarray:
        """The thresholds in levels, (contexts, arms - 1): the root, then each level in turn."""
        return self._thresholds(np.arange(self.n_states))

    def thresholds_at(self, observation: Member) -> np.ndarray:
        """The thresholds for one observation, (arms - 1,), or for a batch, (n, arms - 1)."""
        _, states, _, batch = self.inspect(observation)
        found = self._thresholds(np.maximum(states, 0))  # during a warm-up, all are untrained
        return found if batch else found[0]
