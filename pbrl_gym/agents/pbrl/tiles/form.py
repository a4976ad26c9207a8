"""The form of PBRL that learns with tiles: its memory's sizes, and what a model file holds."""

import numpy as np

from pbrl_gym.agents.pbrl import choice, replay
from pbrl_gym.agents.pbrl.factored_form import FactoredForm
from pbrl_gym.agents.pbrl.form import PBRLSettings
from pbrl_gym.agents.pbrl.spreads import make_spreads
from pbrl_gym.agents.pbrl.tiles import rule, tilings
from pbrl_gym.agents.pbrl.tiles.memory import COLUMNS, TOTALS, Memory
from pbrl_gym.jit import plain
from pbrl_gym.jit.tile_loops import ACTIONS_AT_ONCE
from pbrl_gym.spaces.layout import Layout
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, require, restore

GAMMA = 0.996


def _columns(levels: tuple[int, ...]) -> np.ndarray:
    columns = np.zeros(len(levels), COLUMNS)
    columns["padded"] = -(-np.array(levels) // ACTIONS_AT_ONCE) * ACTIONS_AT_ONCE
    columns["first"] = columns["padded"].cumsum() - columns["padded"]
    return columns


class TileForm(FactoredForm[Memory]):
    """Tile-coded values for each level of each part of the action."""

    rule = rule.RULE

    @classmethod
    def complete(cls, settings: PBRLSettings, layout: Layout) -> PBRLSettings:
        settings.refuse("threads", under='approximator="tiles"')
        if layout.dims > tilings.MAX_DIMENSIONS:
            raise ValueError(
                f"tiles take up to {tilings.MAX_DIMENSIONS} dimensions, and the observation has "
                f"{layout.dims:,}: give no approximator, bins or bounds, and a network is used"
            )
        bins = None if layout.discrete.all() else tilings.default_bins(layout.dims)
        return settings.with_defaults(gamma=GAMMA, bins=bins)

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """No weights or steps. More dimensions get more memory and replay; many levels, less."""
        settings, dims, actions = self.settings, self.layout.dims, self.actions
        columns, few = _columns(actions.levels), dims <= tilings.FEW
        width = int(columns["padded"].sum())
        # Long rows take an odd number of cache lines, or they would all compete for the same few.
        stride = 2 * width if width < 32 else 16 * (-(-width // 8) | 1)
        room = 2**22 >> (width - 1).bit_length()
        rows = min(2**13 if dims <= 2 else 2**15 if few else 2**17, room)
        ring = min(2**16 if few else 2**17, 2 * room)
        totals = np.zeros(lanes, TOTALS)
        totals["unit"] = 1
        bins = tilings.default_bins(dims) if settings.bins is None else settings.bins
        lattice, hashes, given = tilings.make_tilings(self.layout, bins, settings.bounds)
        gamma, learning_rate = settings.numbers("gamma", "learning_rate")
        return Memory(
            totals=totals,
            table=np.zeros((lanes, rows, stride), np.float32),
            ranges=np.zeros((lanes, 2, dims)),
            **replay.make_replay(lanes, slots, ring, dims, actions, np.float32),
            **choice.make_chooser(settings.signal, actions, slots),
            vectors=np.zeros((2, dims), np.float32),
            spreads=make_spreads(dims),
            rows=np.zeros(tilings.count(dims), np.uint32),
            q=np.zeros((2, width), np.float32),
            lattice=lattice,
            hashes=hashes,
            given=given,
            columns=columns,
            gamma=gamma,
            learning_rate=learning_rate,
            effort=(1.0 if few else 8.0) * min(1, 32 / width),
        )

    def inverse_temperature(self, memory: Memory) -> float:
        return plain(rule.inverse_temperature)(*memory.totals[["error", "unit"]][0])

    def pack(self, memory: Memory) -> Content:
        """The rows that were visited, and the steps that are remembered."""
        table = memory.table[0]
        used = np.flatnonzero(table.any(axis=1))
        return {
            "totals": by_field(memory.totals),
            "lattice": memory.lattice,
            "given": memory.given,
            "ranges": memory.ranges[0],
            "rows": used,
            "table": table[used],
            "replay": replay.pack(memory),
        }

    def unpack(self, memory: Memory, saved: Content) -> None:
        for name in "lattice", "given":
            expected = getattr(memory, name).copy()
            restore(getattr(memory, name), saved[name], name)
            if not np.allclose(getattr(memory, name), expected, 1e-5, 0):
                raise ValueError("its values were learned with other bins or bounds: keep those")
        restore(memory.totals, saved["totals"], "totals")
        totals, table = memory.totals[0], memory.table[0]
        require(abs(totals["replay_due"]) <= rule.STRETCH and totals["error"] >= 0, "totals")
        require(totals["unit"] >= 1 and totals["errors"] >= 0, "totals")
        restore(memory.ranges[0], saved["ranges"], "ranges")
        replay.unpack(memory, saved["replay"], self.actions.levels)
        used = np.zeros(len(saved["rows"]), np.int64)
        restore(used, saved["rows"], "rows")
        require(len(used) <= len(table) and ((used >= 0) & (used < len(table))).all(), "row")
        weights = np.empty((len(used), table.shape[1]), table.dtype)
        restore(weights, saved["table"], "table")
        table[used] = weights
