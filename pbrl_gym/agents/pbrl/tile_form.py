"""The form of PBRL that learns with tiles: its memory's sizes, and what a model file holds."""

import numpy as np

from pbrl_gym.agents.pbrl import tiles, tilings
from pbrl_gym.agents.pbrl.form import Form
from pbrl_gym.agents.pbrl.tile_memory import PART, STEP, STRETCH, TOTALS, Memory
from pbrl_gym.agents.thresholds import schedule, tree
from pbrl_gym.agents.thresholds.quantiles import quantiles_of
from pbrl_gym.jit import plain
from pbrl_gym.jit.tile_loops import ACTIONS_AT_ONCE
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, require, restore

GAMMA = 0.996
# The share of a correction that the levels not taken also get. More of it spreads a state's value
# faster, and less of it tells levels apart faster, which is harder when parts share one error.
_SHARED, _SHARED_AMONG_PARTS = 0.85, 0.7


def _parts(levels: tuple[int, ...], roots: list[int]) -> np.ndarray:
    parts = np.zeros(len(levels), PART)
    parts["levels"], parts["root"] = levels, roots
    parts["padded"] = -(-parts["levels"] // ACTIONS_AT_ONCE) * ACTIONS_AT_ONCE
    parts["first"] = parts["levels"].cumsum() - parts["levels"]
    parts["column"] = parts["padded"].cumsum() - parts["padded"]
    return parts


class TileForm(Form[Memory]):
    """Tile-coded values for each level of each part of the action."""

    rule = tiles.RULE

    def make_memory(self, states: int, lanes: int, slots: int) -> Memory:
        """No weights or steps. More dimensions get more memory and replay; many levels, less."""
        settings, dims, actions = self.settings, self.layout.dims, self.actions
        nodes, roots = tree.separate_trees(actions.levels)
        parts, few = _parts(actions.levels, roots), dims <= tilings.FEW
        width = int(parts["padded"].sum())
        # Long rows take an odd number of cache lines, or they would all compete for the same few.
        stride = 2 * width if width < 32 else 16 * (-(-width // 8) | 1)
        room = 2**22 >> (width - 1).bit_length()
        rows = min(2**13 if dims <= 2 else 2**15 if few else 2**17, room)
        ring = min(2**16 if few else 2**17, 2 * room)
        quantiles, totals = quantiles_of(settings.signal), np.zeros(lanes, TOTALS)
        totals["unit"] = 1
        bins = tilings.default_bins(dims) if settings.bins is None else settings.bins
        lattice, hashes, given = tilings.make_tilings(self.layout, bins, settings.bounds)
        gamma, learning_rate = settings.numbers("gamma", "learning_rate")
        return Memory(
            totals=totals,
            table=np.zeros((lanes, rows, stride), np.float32),
            ranges=np.zeros((lanes, 3, dims)),
            steps=np.zeros((lanes, ring), STEP),
            points=np.zeros((lanes, ring, 2, dims), np.float32),
            actions=np.zeros((lanes, ring, len(parts)), np.uint16),
            masks=np.zeros((lanes, ring, 2, -(-actions.total // 8)), np.uint8),
            observed=np.zeros((slots, 2, dims)),
            previous=np.zeros(slots, np.int64),
            vectors=np.zeros((slots, 2, dims), np.float32),
            rows=np.zeros((slots, tilings.count(dims)), np.uint32),
            q=np.zeros((slots, 2, width), np.float32),
            preferences=np.zeros((slots, actions.total)),
            repeats=schedule.make_repeats(quantiles, slots, 1),
            lattice=lattice,
            hashes=hashes,
            given=given,
            quantiles=quantiles,
            nodes=nodes,
            parts=parts,
            gamma=gamma,
            learning_rate=learning_rate,
            effort=(1.0 if few else 8.0) * min(1, 32 / width),
            shared=_SHARED if len(parts) == 1 else _SHARED_AMONG_PARTS,
        )

    def _leads(self, memory: Memory, values: np.ndarray) -> np.ndarray:
        totals = memory.totals[0]
        scale = plain(tiles.inverse_temperature)(totals["error"])
        return tree.leads_of(memory.nodes, (values / totals["unit"] - totals["baseline"]) * scale)

    def thresholds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        steps, leads = memory.totals["steps"], self._leads(memory, values)
        numbers = schedule.next_numbers(memory.repeats, states, steps, steps)
        return tree.thresholds(memory.quantiles, memory.nodes, leads, states, numbers)

    def odds(self, memory: Memory, states: np.ndarray, values: np.ndarray) -> np.ndarray:
        leads = self._leads(memory, values)
        return tree.odds(memory.quantiles, memory.nodes, leads, self.actions.total)

    def table(self, memory: Memory) -> np.ndarray:
        raise AttributeError("a model with tiles has no table: use thresholds_at(observation)")

    def pack(self, memory: Memory) -> Content:
        """The rows that were visited, and the steps that are remembered."""
        table, count = memory.table[0], memory.totals["steps"][0]
        used, steps = np.flatnonzero(table.any(axis=1)), memory.steps[0, :count]
        return {
            "totals": by_field(memory.totals),
            "lattice": memory.lattice,
            "given": memory.given,
            "ranges": memory.ranges[0],
            "rows": used,
            "table": table[used],
            "steps": by_field(steps),
            "points": memory.points[0, :count],
            "actions": memory.actions[0, :count],
            "masks": memory.masks[0, :count] if steps["masked"].any() else None,
        }

    def unpack(self, memory: Memory, saved: Content) -> None:
        for name in "lattice", "given":
            expected = getattr(memory, name).copy()
            restore(getattr(memory, name), saved[name], name)
            if not np.allclose(getattr(memory, name), expected, 1e-5, 0):
                raise ValueError("its values were learned with other bins or bounds: keep those")
        restore(memory.totals, saved["totals"], "totals")
        totals, table = memory.totals[0], memory.table[0]
        require(0 <= totals["last_end"] <= totals["steps"] < 2**62, "totals")
        require(abs(totals["replay_due"]) <= STRETCH and totals["error"] >= 0, "totals")
        require(totals["unit"] >= 1, "unit")
        steps = memory.steps[0, : totals["steps"]]
        actions, used = memory.actions[0, : len(steps)], np.zeros(len(saved["rows"]), np.int64)
        restore(memory.ranges[0], saved["ranges"], "ranges")
        restore(memory.points[0, : len(steps)], saved["points"], "observations")
        restore(steps, saved["steps"], "steps")
        restore(actions, saved["actions"], "actions")
        require((actions < memory.parts["levels"]).all() and (steps["back"] > 0).all(), "step")
        if steps["masked"].any():
            restore(memory.masks[0, : len(steps)], saved["masks"], "masks")
        restore(used, saved["rows"], "rows")
        require(len(used) <= len(table) and ((used >= 0) & (used < len(table))).all(), "row")
        weights = np.empty((len(used), table.shape[1]), table.dtype)
        restore(weights, saved["table"], "table")
        table[used] = weights
