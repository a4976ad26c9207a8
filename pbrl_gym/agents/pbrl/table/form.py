"""The form of PBRL that keeps a table: its memory's sizes, and what a model file holds."""

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.pbrl.form import Form, PBRLSettings
from pbrl_gym.agents.pbrl.persistence import make_holds
from pbrl_gym.agents.pbrl.search import SEARCH
from pbrl_gym.agents.pbrl.table.memory import (
    EXTREME,
    LINK,
    OUTCOMES,
    PAIR,
    SPARE_LINKS,
    STATE,
    TOTALS,
    Memory,
)
from pbrl_gym.agents.pbrl.table.rule import RULE, prefer
from pbrl_gym.agents.thresholds import schedule, tree
from pbrl_gym.agents.thresholds.quantiles import quantiles_of
from pbrl_gym.engine.reward_range import REWARD_RANGE
from pbrl_gym.jit import bind
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, require, restore

GAMMA = 0.99
MAX_PAIRS = 20_000_000
"""The most states times actions."""


def _prefer_in_all(arrays: tuple[np.ndarray, ...], states: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(states)):
        prefer(Memory(*arrays), 0, states[row], out[row])  # type: ignore[arg-type]


class TableForm(Form[Memory]):
    """A model of each joint action in each state."""

    rule = RULE

    @classmethod
    def complete(cls, settings: PBRLSettings, layout: Layout) -> PBRLSettings:
        settings.refuse("bins", "bounds", "threads", under='approximator="table"')
        if not (layout.whole.all() and np.isfinite(layout.high - layout.low).all()):
            raise ValueError(
                f'approximator="table" needs discrete observations, not {layout.space}: remove '
                "it, or wrap the environment in DiscretizeObservation"
            )
        return settings.with_defaults(gamma=GAMMA)

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """An empty model. The system gives an array of zeros memory only where it is written to."""
        actions, quantiles = self.actions.joint, quantiles_of(self.settings.signal)
        pairs = checks.count("states times actions", states * actions, 0, MAX_PAIRS)
        links = 1 + min(pairs * min(states, OUTCOMES), pairs + SPARE_LINKS)
        gamma, learning_rate = self.settings.numbers("gamma", "learning_rate")
        return Memory(
            totals=np.zeros(lanes, TOTALS),
            states=np.zeros((lanes, states), STATE),
            pairs=np.zeros((lanes, states, actions), PAIR),
            links=np.zeros((lanes, links), LINK),
            seen=np.zeros((lanes, states), np.int32),
            rewards=np.zeros(lanes, REWARD_RANGE),
            extremes=np.zeros((lanes, 2), EXTREME),
            search=np.zeros(lanes, SEARCH),
            preferences=np.zeros((slots, actions)),
            repeats=schedule.make_repeats(quantiles, slots, states),
            **make_holds(slots, self.actions.width),
            quantiles=quantiles,
            nodes=tree.joint_tree(self.actions.levels),
            gamma=gamma,
            learning_rate=learning_rate,
        )

    def _leads(self, m: Memory, states: np.ndarray) -> np.ndarray:
        preferences = np.empty((len(states), self.actions.joint))
        arguments = tuple(m), np.ascontiguousarray(states, np.int64), preferences
        bind(_prefer_in_all, arguments)(*arguments)
        return tree.leads_of(m.nodes, preferences)

    def thresholds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        visits, steps = memory.states["visits"][0, states], memory.totals["steps"]
        numbers = schedule.next_numbers(memory.repeats, states, visits, steps)
        leads = self._leads(memory, states)
        return tree.thresholds(memory.quantiles, memory.nodes, leads, states, numbers)

    def odds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        leads = self._leads(memory, states)
        return tree.odds(memory.quantiles, memory.nodes, leads, self.actions.joint)

    def table(self, memory: Memory) -> np.ndarray:
        return self.thresholds(memory, np.arange(memory.states.shape[1]), np.zeros(0))

    def pack(self, memory: Memory) -> Content:
        """The states that were seen, and the links in use."""
        seen = memory.seen[0, : memory.totals["seen"][0]]
        return {
            "totals": by_field(memory.totals),
            "rewards": by_field(memory.rewards),
            "extremes": by_field(memory.extremes),
            "search": by_field(memory.search),
            "seen": seen,
            "states": by_field(memory.states[0, seen]),
            "pairs": by_field(memory.pairs[0, seen]),
            "links": by_field(memory.links[0, : memory.totals["links"][0] + 1]),
        }

    def unpack(self, memory: Memory, saved: Content) -> None:
        for name in "totals", "rewards", "extremes", "search":
            restore(getattr(memory, name), saved[name], name)
        totals, (size, actions) = memory.totals[0], memory.pairs.shape[1:]
        for name, count in ("state", size), ("action", actions):
            require((memory.extremes[name] >= 0) & (memory.extremes[name] < count), "extreme")
        require(
            0 <= totals["cursor"] <= totals["seen"] <= min(size, totals["steps"]), "count of states"
        )
        require(0 <= totals["links"] < memory.links.shape[1] and totals["steps"] < 2**62, "totals")
        seen, links = memory.seen[0, : totals["seen"]], memory.links[0, : totals["links"] + 1]
        restore(seen, saved["seen"], "list of states")
        require(((seen >= 0) & (seen < size)).all() and len(np.unique(seen)) == len(seen), "state")
        states, pairs = memory.states[0, seen], memory.pairs[0, seen]
        for name, array in ("states", states), ("pairs", pairs), ("links", links):
            restore(array, saved[name], name)
        require(states["visits"] >= 1, "count of visits")
        require(
            (pairs["link"] >= 0) & (pairs["link"] < len(links)) & (pairs["visits"] >= 0), "pair"
        )
        require((links["state"] >= 0) & (links["state"] < size), "next state")
        # A link points to an earlier one, so every chain ends.
        require((links["link"] >= 0) & (links["link"] < np.arange(len(links)).clip(1)), "link")
        memory.states[0, seen], memory.pairs[0, seen] = states, pairs
