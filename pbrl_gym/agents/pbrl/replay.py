"""The remembered steps that tiles and network learn from.

Steps are numbered from 0 as they come, and the latest are kept in a ring whose size is a power of
two. An observation is kept as a *point*: its difference from the first one, since float32 could not
part values that lie far from zero.
"""

from typing import Protocol

import numpy as np

from pbrl_gym.agents.pbrl import change
from pbrl_gym.agents.pbrl.change import has_changed
from pbrl_gym.agents.pbrl.search import SEARCH, note_step
from pbrl_gym.engine import Step, Turn, kernel
from pbrl_gym.engine.reward_range import GAIN_REACH, REWARD_RANGE, believed, note_reward
from pbrl_gym.jit.records import record
from pbrl_gym.spaces.actions import Actions
from pbrl_gym.storage.model_file import Content
from pbrl_gym.storage.records import by_field, require, restore

SCRATCH = "observed", "previous"
BEFORE, AFTER = range(2)
"""The two sides of a step."""
# The steps so far, the oldest that is remembered, and the latest that ended an episode.
_SPAN = record(i8="steps oldest last_end")
# `back` leads to the step before in its episode or, from the `first`, to the end of another.
# `onward` leads to the next in its episode, and is 0 if there is none.
_STEP = record(f8="reward", i4="back onward", u1="first terminated masked")
_LARGEST_POINT = 1e37


class Replay(Protocol):
    """What a memory has for this. Each array but the scratch is indexed by lane first."""

    @property
    def span(self) -> np.ndarray: ...

    @property
    def rewards(self) -> np.ndarray: ...

    @property
    def search(self) -> np.ndarray: ...

    @property
    def watch(self) -> np.ndarray: ...

    @property
    def origin(self) -> np.ndarray:
        """The observation that points are measured from."""

    @property
    def steps(self) -> np.ndarray: ...

    @property
    def points(self) -> np.ndarray:
        """(lanes, ring, 2, dims): before and after each of `steps`."""

    @property
    def actions(self) -> np.ndarray:
        """(lanes, ring, parts): their actions' levels."""

    @property
    def masks(self) -> np.ndarray:
        """(lanes, ring, 2, bytes): the masks on both sides of a `masked` step, a bit a level."""

    @property
    def observed(self) -> np.ndarray:
        """(slots, 2, dims): the previous observation, and the latest."""

    @property
    def previous(self) -> np.ndarray:
        """The number of each slot's last step."""


def bytes_per_step(dims: int, actions: Actions, kind: type[np.number]) -> int:
    """The memory that one step takes, with points of that kind."""
    points, masks = 2 * dims * np.dtype(kind).itemsize, 2 * -(-actions.total // 8)
    return _STEP.itemsize + points + 2 * len(actions.levels) + masks


def make_replay(
    lanes: int, slots: int, ring: int, dims: int, actions: Actions, kind: type[np.number]
) -> dict[str, np.ndarray]:
    """The fields of an empty `Replay`. The system gives it memory only as it fills."""
    return {
        "span": np.zeros(lanes, _SPAN),
        "rewards": np.zeros(lanes, REWARD_RANGE),
        "search": np.zeros(lanes, SEARCH),
        "watch": np.zeros(lanes, change.WATCH),
        "origin": np.zeros((lanes, dims)),
        "steps": np.zeros((lanes, ring), _STEP),
        "points": np.zeros((lanes, ring, 2, dims), kind),
        "actions": np.zeros((lanes, ring, len(actions.levels)), np.uint16),
        "masks": np.zeros((lanes, ring, 2, -(-actions.total // 8)), np.uint8),
        "observed": np.zeros((slots, 2, dims)),
        "previous": np.zeros(slots, np.int64),
    }


@kernel
def encode(m: Replay, turn: Turn, observations: np.ndarray) -> int:
    """Keep the slot's new observation. There are no states, so all are in state 0."""
    observed = m.observed[turn.slot]
    for dim in range(observed.shape[1]):
        observed[BEFORE, dim] = observed[AFTER, dim]
        observed[AFTER, dim] = observations[dim, turn.slot]
    return 0


@kernel
def write_point(m: Replay, turn: Turn, side: int, out: np.ndarray) -> None:
    """Write one of the slot's two observations as a point."""
    low, high = (0.0, 255.0) if out.itemsize == 1 else (-_LARGEST_POINT, _LARGEST_POINT)
    for dim in range(len(out)):
        out[dim] = min(max(m.observed[turn.slot, side, dim] - m.origin[turn.lane, dim], low), high)


@kernel
def place_of(m: Replay, serial: int) -> int:
    """Where in the ring the step with that number is."""
    return serial & (m.steps.shape[1] - 1)


@kernel
def remembered(m: Replay, lane: int) -> int:
    """How many steps there are to learn from."""
    return m.span[lane].steps - m.span[lane].oldest


@kernel
def was_allowed_at(m: Replay, lane: int, place: int, side: int, level: int) -> bool:
    """Whether the mask on one side of a `masked` step allowed a level."""
    return m.masks[lane, place, side, level >> 3] >> (level & 7) & 1 != 0


@kernel
def _remember_masks(m: Replay, turn: Turn, place: int) -> None:
    for side in range(2):
        bits = m.masks[turn.lane, place, side]
        for byte in range(len(bits)):
            bits[byte] = 0
        for bit in range(turn.masks.shape[2]):
            bits[bit >> 3] |= turn.masks[turn.slot, side, bit] << (bit & 7)


@kernel
def _link(m: Replay, turn: Turn, step: Step, serial: int) -> None:
    span, kept = m.span[turn.lane], m.steps[turn.lane, place_of(m, serial)]
    before = m.previous[turn.slot] if step.t else span.last_end
    kept.first, kept.onward = step.t == 0, 0
    kept.back = min(max(1, serial - before), m.steps.shape[1])
    if step.t and span.oldest <= before < serial:
        m.steps[turn.lane, place_of(m, before)].onward = kept.back
    m.previous[turn.slot] = serial
    if step.terminated or step.truncated:
        span.last_end = serial


@kernel
def remember(m: Replay, turn: Turn, step: Step) -> int:
    """Keep a step, and give its number."""
    lane, span = turn.lane, m.span[turn.lane]
    serial, place = span.steps, place_of(m, span.steps)
    span.steps += 1
    span.oldest = max(span.oldest, span.steps - m.steps.shape[1])
    note_reward(m.rewards[lane], step.reward)
    note_step(m.search[lane], m.rewards[lane], step)
    if not serial and m.points.itemsize > 1:  # bytes need no origin
        for dim in range(m.origin.shape[1]):
            m.origin[lane, dim] = m.observed[turn.slot, BEFORE, dim]
    for side in range(2):
        write_point(m, turn, side, m.points[lane, place, side])
    kept = m.steps[lane, place]
    kept.reward, kept.terminated, kept.masked = step.reward, step.terminated, turn.masked
    for part in range(m.actions.shape[2]):
        m.actions[lane, place, part] = turn.parts[part, turn.slot]
    if turn.masked:
        _remember_masks(m, turn, place)
    _link(m, turn, step, serial)
    return serial


@kernel
def reward_at(m: Replay, lane: int, place: int) -> float:
    """What a remembered step's reward counts for."""
    return believed(m.rewards[lane], m.steps[lane, place].reward, GAIN_REACH)


@kernel
def forget_if_changed(m: Replay, lane: int, own: bool, gamma: float, kept: int) -> bool:
    """After `remember`: if the task has changed, drop all but `kept` steps, and say so."""
    span = m.span[lane]
    place = place_of(m, span.steps - 1)
    ended = span.last_end == span.steps - 1
    if not has_changed(m.watch[lane], reward_at(m, lane, place), ended, own, gamma):
        return False
    span.oldest = max(span.oldest, span.steps - kept)
    return True


def pack(m: Replay) -> Content:
    """What a model file holds of a `Replay`."""
    count = m.span["steps"][0]
    steps = m.steps[0, :count]
    return {
        "span": by_field(m.span),
        "rewards": by_field(m.rewards),
        "search": by_field(m.search),
        "watch": by_field(m.watch),
        "origin": m.origin[0],
        "steps": by_field(steps),
        "points": m.points[0, :count],
        "actions": m.actions[0, :count],
        "masks": m.masks[0, :count] if steps["masked"].any() else None,
    }


def unpack(m: Replay, saved: Content, levels: tuple[int, ...]) -> None:
    """Check `pack`'s result, and fill a `Replay` with it."""
    for name in "span", "rewards", "search", "watch":
        restore(getattr(m, name), saved[name], name)
    count, oldest, last_end = m.span[0].tolist()
    require(0 <= last_end <= count < 2**62, "count of steps")
    require(max(0, count - m.steps.shape[1]) <= oldest < max(1, count), "oldest step")
    steps, actions = m.steps[0, :count], m.actions[0, :count]
    restore(m.origin[0], saved["origin"], "origin")
    restore(m.points[0, :count], saved["points"], "observations")
    restore(steps, saved["steps"], "steps")
    restore(actions, saved["actions"], "actions")
    require((actions < levels).all() and (steps["back"] > 0).all(), "step")
    require(steps["onward"] >= 0, "step")
    if steps["masked"].any():
        restore(m.masks[0, :count], saved["masks"], "masks")
