"""Choosing an action part by part, from a preference for each level. Tiles and network share it."""

from typing import Protocol

import numpy as np

from pbrl_gym.agents.pbrl import persistence
from pbrl_gym.agents.pbrl.persistence import with_held_samples
from pbrl_gym.agents.thresholds import schedule, tree
from pbrl_gym.agents.thresholds.quantiles import alternates, quantiles_of
from pbrl_gym.agents.thresholds.schedule import number_decision
from pbrl_gym.agents.thresholds.tree import descend, drop_masked
from pbrl_gym.engine import Turn, allowed, kernel
from pbrl_gym.engine.choices import highest
from pbrl_gym.jit.records import record
from pbrl_gym.sources import Source
from pbrl_gym.spaces.actions import Actions

SCRATCH = "preferences", "repeats", "chosen", *persistence.SCRATCH
# A part of the action: where its levels begin among all, how many they are, and its tree's root.
PART = record(i8="first levels root")


class Chooser(persistence.Holder, Protocol):
    """What a memory has for this."""

    @property
    def parts(self) -> np.ndarray: ...

    @property
    def nodes(self) -> np.ndarray: ...

    @property
    def repeats(self) -> np.ndarray: ...

    @property
    def preferences(self) -> np.ndarray:
        """(slots, levels of all parts), in log-odds."""

    @property
    def chosen(self) -> np.ndarray:
        """(slots, parts): the levels of each slot's latest choice."""


def make_chooser(source: Source, actions: Actions, slots: int) -> dict[str, np.ndarray]:
    """The fields of a `Chooser`."""
    quantiles = quantiles_of(source)
    nodes, roots = tree.separate_trees(actions.levels)
    parts = np.zeros(len(roots), PART)
    parts["first"], parts["levels"], parts["root"] = actions.firsts, actions.levels, roots
    return {
        "quantiles": quantiles,
        "parts": parts,
        "nodes": nodes,
        "repeats": schedule.make_repeats(quantiles, slots, 1),
        "preferences": np.zeros((slots, actions.total)),
        "chosen": np.full((slots, len(parts)), -1),
        **persistence.make_holds(slots, actions.width),
    }


@kernel
def is_predicting(m: Chooser, turn: Turn) -> bool:
    """Whether the choice is `predict`'s, which has the last slot. In rounds, slots are lanes."""
    return turn.slot == len(m.ages) - 1 and turn.slot != turn.lane


@kernel
def prefer(m: Chooser, turn: Turn, inverse_temperature: float, most_lead: float) -> None:
    """Turn the values in the slot's `preferences` into log-odds below each part's best."""
    preferences = m.preferences[turn.slot]
    drop_masked(turn, preferences)
    for part in m.parts:
        top = highest(preferences, part.first, part.first + part.levels)
        for level in range(part.first, part.first + part.levels):
            if allowed(turn, level):
                lead = (top - preferences[level]) * inverse_temperature
                preferences[level] = -min(lead, most_lead)


@kernel
def choose_parts(m: Chooser, turn: Turn, steps: int, persists: bool) -> None:
    """Let the signal pick each part's level, under the slot's preferences."""
    preferences = m.preferences[turn.slot]
    number = 0
    if alternates(m.quantiles):  # every observation is in state 0, so each step is a visit to it
        number = number_decision(m.repeats, turn, 0, steps, steps)
    held = with_held_samples(m, turn, persists)
    for index in range(len(m.parts)):
        part = m.parts[index]
        leaf = descend(m.quantiles, m.nodes, part.root, preferences, held, 0, number)
        turn.parts[index, turn.slot] = m.chosen[turn.slot, index] = leaf - part.first


@kernel
def was_own_choice(m: Chooser, turn: Turn) -> bool:
    """In an update, whether the action was this rule's choice, and not a log's or a person's."""
    own = True
    for index in range(len(m.parts)):
        own &= m.chosen[turn.slot, index] == turn.parts[index, turn.slot]
        m.chosen[turn.slot, index] = -1
    return own
