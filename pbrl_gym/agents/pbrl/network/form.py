"""The form of PBRL that learns with a network: its memory's sizes, and what a model file holds."""

import numpy as np

from pbrl_gym import checks
from pbrl_gym.agents.pbrl import choice, replay
from pbrl_gym.agents.pbrl.factored_form import FactoredForm
from pbrl_gym.agents.pbrl.form import PBRLSettings
from pbrl_gym.agents.pbrl.network import heads, inputs, novelty, rule, training
from pbrl_gym.agents.pbrl.network.memory import SECOND_MOMENT, TOTALS, Memory
from pbrl_gym.agents.pbrl.search import searching
from pbrl_gym.agents.pbrl.spreads import make_spreads
from pbrl_gym.jit import plain
from pbrl_gym.jit.shapes import aligned_zeros
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, require, restore

GAMMA = 0.99
WHOLE_GAMMA = 0.97
"""Where observations are whole numbers, as on a grid, many steps change nothing. Under a discount
nearer 1, such a step would cost less than the network's error, and the greedy policy would stall.
"""
MAX_STEPS, MAX_REPLAY_BYTES = 2**18, 2**29
"""The replay holds the most steps, a power of two, that are within both."""
# More keeps the best action clear of noise, and slows a change of mind. Real actions need less,
# since noise only moves their best level to a neighbour.
_ALPHA, _WHOLE_ALPHA = 0.65, 0.85
_WIDTH = 128
_BATCH = 48  # OpenBLAS multiplies matrices up to this size without first copying them
_OWN_BYTES_PER_STEP = 16  # `gaps` and `cells`


class NetworkForm(FactoredForm[Memory]):
    """A small network's value for each level of each part of the action."""

    most_lead = rule.MOST_LEAD
    rule = rule.RULE

    @classmethod
    def complete(cls, settings: PBRLSettings, layout: Layout) -> PBRLSettings:
        settings.refuse("bins", "bounds", under='approximator="network"')
        if (values := inputs.count_categories(layout)) > inputs.MAX_CATEGORIES:
            raise ValueError(
                f"the observation's categories have {values:,} values together, and a network "
                f"takes {inputs.MAX_CATEGORIES:,}: give the large ones as numbers, in a Box"
            )
        gamma = WHOLE_GAMMA if layout.whole.all() else GAMMA
        settings = settings.with_defaults(gamma=gamma, threads=1)
        checks.count("threads", settings.threads, 1, 1024)
        return settings

    def _point_kind(self) -> type[np.number]:
        layout = self.layout
        fits_bytes = layout.whole.all() and layout.low.min() >= 0 and layout.high.max() <= 255
        return np.uint8 if fits_bytes else np.float32

    def _ring(self) -> int:
        size = replay.bytes_per_step(self.layout.dims, self.actions, self._point_kind())
        fitting = MAX_REPLAY_BYTES // (size + _OWN_BYTES_PER_STEP)
        return min(MAX_STEPS, 1 << fitting.bit_length() - 1)

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """No weights yet: each lane draws its own when it starts to learn."""
        layout, actions, dims = self.layout, self.actions, self.layout.dims
        kind, ring = self._point_kind(), self._ring()
        term_outputs, term_weights = heads.make_terms(actions)
        outputs = int(term_outputs.max()) + 1
        rows = dims + 1 + inputs.count_categories(layout) + _WIDTH + outputs
        gamma, learning_rate = self.settings.numbers("gamma", "learning_rate")
        totals = np.zeros(lanes, TOTALS)
        totals["sparse"] = 1
        return Memory(
            totals=totals,
            weights=aligned_zeros((lanes, SECOND_MOMENT + 1, rows, _WIDTH)),
            ranges=np.zeros((lanes, 2, dims), np.float32),
            gaps=np.zeros((lanes, ring)),
            cells=np.zeros((lanes, ring, 2), np.int32),
            novelties=np.zeros((lanes, novelty.ENTRIES, 2), np.float32),
            **replay.make_replay(lanes, slots, ring, dims, actions, kind),
            **choice.make_chooser(self.settings.signal, actions, slots),
            point=np.zeros(dims, kind),
            spreads=make_spreads(dims),
            features=aligned_zeros((_BATCH, dims + 1)),
            sources=np.zeros((_BATCH, dims + 1), np.int32),
            counts=np.zeros(_BATCH, np.int64),
            layers=aligned_zeros((6, _BATCH, _WIDTH)),
            norms=aligned_zeros((3, _BATCH)),
            outputs=aligned_zeros((outputs, _BATCH)),
            values=aligned_zeros((2, actions.total, _BATCH)),
            one_output=aligned_zeros((outputs, 1)),
            one_value=aligned_zeros((actions.total, 1)),
            places=np.zeros((2, _BATCH), np.int64),
            returns=np.zeros((training.ERROR + 1, _BATCH)),
            gradient=aligned_zeros((rows, _WIDTH)),
            touched=np.zeros(rows, bool),
            categories=inputs.make_categories(layout),
            groups=novelty.make_groups(actions),
            term_outputs=term_outputs,
            term_weights=term_weights,
            alpha=_WHOLE_ALPHA if actions.layout.whole.all() else _ALPHA,
            gamma=gamma,
            learning_rate=learning_rate,
        )

    def inverse_temperature(self, memory: Memory) -> float:
        return plain(rule.inverse_temperature)(memory.totals["error"][0])

    def pack(self, memory: Memory) -> Content:
        """The weights and the remembered steps; and while searching, the counts."""
        count = memory.span["steps"][0]
        is_searching = plain(searching)(memory.search[0], memory.rewards[0])
        return {
            "totals": by_field(memory.totals),
            "weights": memory.weights[0],
            "ranges": memory.ranges[0],
            "gaps": memory.gaps[0, :count],
            "cells": memory.cells[0, :count] if is_searching else None,
            "novelties": memory.novelties[0] if is_searching else None,
            "replay": replay.pack(memory),
        }

    def unpack(self, memory: Memory, saved: Content) -> None:
        replay.unpack(memory, saved["replay"], self.actions.levels)
        restore(memory.totals, saved["totals"], "totals")
        totals, count = memory.totals[0], memory.span["steps"][0]
        require(0 <= totals["updates"] < 2**62 and 0 <= totals["updates_due"] < 1, "totals")
        require(totals["error"] >= 0 and totals["variance"] >= 0, "totals")
        require(totals["unit"] > 0 or not totals["updates"], "unit")
        require(totals["sparse"] != 0 or not len(memory.categories), "kind of inputs")
        restore(memory.weights[0], saved["weights"], "weights")
        require(memory.weights[0, SECOND_MOMENT] >= 0, "moment")
        restore(memory.ranges[0], saved["ranges"], "ranges")
        restore(memory.gaps[0, :count], saved["gaps"], "gaps")
        self._check_categories(memory, count)
        if plain(searching)(memory.search[0], memory.rewards[0]):
            cells = memory.cells[0, :count]
            restore(cells, saved["cells"], "cells")
            require((cells >= 0) & (cells < novelty.ENTRIES - len(memory.groups)), "cell")
            restore(memory.novelties[0], saved["novelties"], "novelties")
            require(memory.novelties[0] >= 0, "novelty")

    def _check_categories(self, memory: Memory, count: int) -> None:
        """A category's value picks a row of the weights, and takes the place of its number."""
        dims = memory.categories["dim"]
        low, high, origin = self.layout.low[dims], self.layout.high[dims], memory.origin[0, dims]
        values = memory.points[0, :count][..., dims] + origin
        require((values >= low) & (values <= high), "category")
        if memory.points.itemsize > 1 and count:
            require((origin >= low) & (origin <= high) & (origin % 1 == 0), "origin")
        else:
            require(memory.origin == 0, "origin")
        require(memory.ranges[0, inputs.SCALE, dims] == 0, "range")
